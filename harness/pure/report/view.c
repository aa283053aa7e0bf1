#include "pure/report/view.h"

#include <math.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/text.h"

static struct row *measured_row(const struct view *view, const struct json_index *ids,
                                const char *id)
{
    const int position = json_index_position(ids, id);
    return position >= 0 && view->rows[position].ok ? &view->rows[position] : NULL;
}

static void link_rows(const struct view *view, const struct json_index *ids, const char *list,
                      size_t member)
{
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, json_member(view->report, list)) {
        struct row *row = measured_row(view, ids, json_text(entry, "id"));
        const struct row *base = measured_row(view, ids, json_text(entry, "baseline"));
        if (row && base)
            *(struct comparison *)((char *)row + member) = (struct comparison){entry, base};
    }
}

struct view view_make(const cJSON *report)
{
    const cJSON *results = json_member(report, "results"), *result = NULL;
    struct json_index ids = json_index_make(results, "id");
    struct view view = {report, json_is(report, "backend", "cuda"),
                        allocate((size_t)ids.count, sizeof *view.rows)};
    cJSON_ArrayForEach (result, results)
        view.rows[view.count++] =
            (struct row){.result = result,
                         .ok = json_is(result, "status", "ok"),
                         .ranks = json_int(result, "ranks"),
                         .devices = json_int(result, view.on_gpu ? "gpus" : "cores"),
                         .value = json_number(result, "value")};
    link_rows(&view, &ids, "scaling", offsetof(struct row, scaling));
    link_rows(&view, &ids, "modes", offsetof(struct row, mode));
    link_rows(&view, &ids, "streams", offsetof(struct row, streams));
    link_rows(&view, &ids, "links", offsetof(struct row, link));
    json_index_free(&ids);
    return view;
}

void view_free(struct view *view)
{
    free(view->rows);
    *view = (struct view){0};
}

bool row_is_collective(const struct row *row)
{
    return *json_text(row->result, "transport") && !json_member(row->result, "model");
}

bool row_shares_one_gpu(const struct row *row)
{
    return json_int(row->result, "gpus") == 1 && row->ranks > 1 && !row_is_collective(row);
}

int row_mps_percentage(const struct row *row)
{
    return json_int(json_member(row->result, "mps"), "thread_percentage");
}

static double shorter_window(const struct row *a, const struct row *b)
{
    return fmin(json_number(a->result, "window_seconds"), json_number(b->result, "window_seconds"));
}

/* The stored verdict is not used: the first release called some noisy results the same. */
struct difference row_difference(const struct row *row, struct comparison comparison)
{
    return difference_judge(row->value / comparison.base->value,
                            json_number(comparison.entry, "noise"),
                            shorter_window(row, comparison.base));
}

/* The caller frees the samples. Where they do not divide into its rounds, each is a round. */
static struct series series_of(const struct row *row)
{
    const cJSON *list = json_member(row->result, "samples"), *sample = NULL;
    double *samples = allocate((size_t)cJSON_GetArraySize(list), sizeof *samples);
    int count = 0;
    cJSON_ArrayForEach (sample, list)
        samples[count++] = cJSON_GetNumberValue(sample);
    const int rounds = json_int(row->result, "rounds");
    return (struct series){samples, count,
                           rounds > 0 && count > 0 && count % rounds == 0 ? rounds : count};
}

struct difference rows_difference(const struct row *row, const struct row *base)
{
    const struct series a = series_of(base), b = series_of(row);
    const double noise = noise_between(a, b);
    free((void *)a.samples);
    free((void *)b.samples);
    return difference_judge(row->value / base->value, noise, shorter_window(row, base));
}

struct range row_range(const struct row *row)
{
    const struct series series = series_of(row);
    const struct range range = range_of_rounds(series);
    free((void *)series.samples);
    return range;
}

double row_unsteadiness(const struct row *row)
{
    const struct range range = row_range(row);
    return (range.high - range.low) / row->value;
}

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
    const size_t most = (size_t)view->count;
    struct keyed *keyed = allocate(most, sizeof *keyed);
    int count = 0;
    for (const struct row *row = view->rows; row < view->rows + view->count; row++) {
        char key[FAMILY_KEY_MAX];
        key[0] = '\0';
        write_key(row, key, sizeof key);
        if (key[0])
            keyed[count++] = (struct keyed){duplicate(key), row};
    }
    qsort(keyed, (size_t)count, sizeof *keyed, by_key);

    struct families families = {allocate(most, sizeof(struct family)), 0,
                                allocate(most, sizeof(struct row *))};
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
