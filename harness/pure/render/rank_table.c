/* The map of ranks to devices. */
#include <stdlib.h>
#include <string.h>

#include "pure/render/table.h"
#include "pure/render/terminal.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

/* Of more ranks than the first, only as many as the second are shown. */
enum { ROWS_MAX = 16, ROWS_OF_MANY = 2 };

static void add_rank(struct table *table, const cJSON *rank)
{
    const cJSON *device = json_member(rank, "device");
    const char *name = json_text(device, "name"), *host = json_text(rank, "host");
    table_add_row(table);
    table_add_cell(table, "%d", json_int(rank, "rank"));
    table_add_cell(table, "%.*s", (int)strcspn(host, "."), host);
    table_add_cell(table, "%s", name + (text_starts(name, "NVIDIA ") ? strlen("NVIDIA ") : 0));
    table_add_cell(table, "%.12s", json_text(device, "uuid"));
    table_add_cell(table, "%s", json_text(device, "pci"));
    table_add_cell(table, "%s", json_text(rank, "cpus"));
    table_add_cell(table, "%s", json_text(rank, "nic"));
}

static const char *reason_of(const cJSON *rank, const char *key)
{
    return json_text(json_member(rank, "reasons"), key);
}

/* Ranks with the same reason are listed together. */
static void print_reasons(const cJSON *ranks, const char *key, const char *title)
{
    const int count = cJSON_GetArraySize(ranks);
    bool *listed = allocate((size_t)count, sizeof *listed);
    int *numbers = allocate((size_t)count, sizeof *numbers), first = 0;
    for (const cJSON *rank = ranks->child; rank; rank = rank->next, first++) {
        if (listed[first])
            continue;
        const char *reason = reason_of(rank, key);
        int alike = 0, i = first;
        for (const cJSON *other = rank; other; other = other->next, i++) {
            if (strcmp(reason_of(other, key), reason) == 0) {
                listed[i] = true;
                numbers[alike++] = json_int(other, "rank");
            }
        }
        char list[256];
        text_ranges(list, sizeof list, numbers, alike);
        print_wrapped(stdout, title, "rank%s %s: %s", text_plural(alike), list, reason);
    }
    free(listed);
    free(numbers);
}

void print_ranks(const cJSON *ranks, bool with_reasons)
{
    struct table table = {{{"rank", TABLE_NUMBER},
                           {"host", TABLE_CUT}, /* the JSON has everything in full */
                           {"device", TABLE_CUT},
                           {"UUID", TABLE_TEXT},
                           {"PCI", TABLE_TEXT},
                           {"CPUs", TABLE_CUT},
                           {"NIC", TABLE_TEXT}}};
    const int count = cJSON_GetArraySize(ranks);
    const int shown = with_reasons || count <= ROWS_MAX ? count : ROWS_OF_MANY;
    const cJSON *rank = NULL;
    cJSON_ArrayForEach (rank, ranks)
        if (table.count < shown)
            add_rank(&table, rank);
    table_print(&table, NULL, stdout);
    if (count > shown)
        printf("... and %d more, which the report lists\n", count - shown);
    if (with_reasons) {
        putchar('\n');
        print_reasons(ranks, "device", "GPU   ");
        print_reasons(ranks, "cpus", "CPUs  ");
        print_reasons(ranks, "nic", "NIC   ");
    }
}

void print_map(const cJSON *map)
{
    const cJSON *lease = NULL;
    print_ranks(json_member(map, "ranks"), true);
    cJSON_ArrayForEach (lease, json_member(map, "leases"))
        print_wrapped(stdout, "Lease ", "GPU %s is held by pid %d of %s: %.200s",
                      json_text(lease, "pci"), json_int(lease, "pid"), json_text(lease, "user"),
                      json_text(lease, "command"));
}
