#include "pure/import/lookup.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/status.h"

struct pairing {
    const char *key; /* in the same allocation */
    int number;
};

static int by_key(const void *first, const void *second)
{
    const struct pairing *a = first, *b = second;
    return strcmp(a->key, b->key);
}

static struct pairing *find(const struct lookup *lookup, const char *key)
{
    struct pairing **node = tfind(&(struct pairing){.key = key}, &lookup->root, by_key);
    return node ? *node : NULL;
}

int lookup_find(const struct lookup *lookup, const char *key)
{
    const struct pairing *found = find(lookup, key);
    return found ? found->number : -1;
}

void lookup_set(struct lookup *lookup, const char *key, int number)
{
    struct pairing *pairing = find(lookup, key);
    if (!pairing) {
        const size_t bytes = strlen(key) + 1;
        pairing = allocate(1, sizeof *pairing + bytes);
        pairing->key = memcpy(pairing + 1, key, bytes);
        allocated(tsearch(pairing, &lookup->root, by_key));
        lookup->count++;
    }
    pairing->number = number;
}

int lookup_number(struct lookup *lookup, const char *key)
{
    const int known = lookup_find(lookup, key);
    if (known >= 0)
        return known;
    lookup_set(lookup, key, lookup->count);
    return lookup->count - 1;
}

void lookup_free(struct lookup *lookup)
{
    tdestroy(lookup->root, free);
    *lookup = (struct lookup){0};
}
