#include "pure/report/families.h"

#include <stdlib.h>
#include <string.h>

struct keyed {
    char *key;
    const struct row *row;
};

static int by_key(const void *first, const void *second)
{
    const struct keyed *a = first, *b = second;
    const int order = strcmp(a->key, b->key);
    return order ? order : (int)(a->row - b->row);
}

static int by_first_row(const void *first, const void *second)
{
    const struct family *a = first, *b = second;
    return (int)(a->rows[0] - b->rows[0]);
}

struct families families_make(const struct view *view, family_key *write_key)
{
    const size_t most = (size_t)view->row_count;
    struct keyed *keyed = allocate(most, sizeof *keyed);
    int count = 0;
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++) {
        char key[FAMILY_KEY_MAX];
        key[0] = '\0';
        write_key(row, key, sizeof key);
        if (key[0])
            keyed[count++] = (struct keyed){.key = duplicate(key), .row = row};
    }
    qsort(keyed, (size_t)count, sizeof *keyed, by_key);

    struct families families = {.items = allocate(most, sizeof(struct family)),
                                .storage = allocate(most, sizeof(struct row *))};
    for (int i = 0; i < count; i++) {
        if (i == 0 || strcmp(keyed[i - 1].key, keyed[i].key) != 0)
            families.items[families.count++].rows = &families.storage[i];
        families.storage[i] = keyed[i].row;
        families.items[families.count - 1].count++;
    }
    qsort(families.items, (size_t)families.count, sizeof *families.items, by_first_row);
    for (int i = 0; i < count; i++)
        free(keyed[i].key);
    free(keyed);
    return families;
}

void families_free(struct families *families)
{
    free(families->items);
    free(families->storage);
    *families = (struct families){0};
}
