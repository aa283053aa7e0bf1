#include "pure/render/repeat_parts.h"

#include <stdlib.h>
#include <string.h>

#include "shared/base/text.h"
#include "shared/base/units.h"

void command_add_pair(struct words *words, const char *first, const char *second)
{
    words_add(words, first);
    words_add(words, second);
}

void command_add_launcher(struct words *words, const struct words *hosts, const int *ranks)
{
    char *list = NULL;
    size_t length = 0;
    int total = 0;
    FILE *out = allocated(open_memstream(&list, &length));
    for (int i = 0; i < hosts->count; i++) {
        fprintf(out, "%s%s:%d", i ? "," : "", hosts->items[i], ranks[i]);
        total += ranks[i];
    }
    fclose(out);
    command_add_pair(words, "mpirun", "-np");
    words_add_number(words, total);
    command_add_pair(words, "--host", allocated(list));
    free(list);
}

int count_items_with(const cJSON *list, const char *key, const char *text)
{
    const cJSON *item = NULL;
    int count = 0;
    cJSON_ArrayForEach (item, list)
        count += json_is(item, key, text);
    return count;
}

static void add_ranks_of_log(struct words *words, const cJSON *result, const cJSON *group)
{
    const cJSON *lanes = json_member(result, "per_rank"), *item = NULL;
    struct words hosts = {0};
    if (cJSON_GetArraySize(lanes) == 0)
        lanes = json_member(result, "blamed");
    const cJSON *members = group ? json_member(group, "hosts") : lanes;
    cJSON_ArrayForEach (item, members)
        hosts_add_once(&hosts, cJSON_IsString(item) ? item->valuestring : json_text(item, "host"));
    int *ranks = allocate((size_t)hosts.count, sizeof *ranks);
    for (int i = 0; i < hosts.count; i++)
        ranks[i] = group ? cJSON_GetArraySize(json_member(group, "ranks")) / hosts.count
                         : count_items_with(lanes, "host", hosts.items[i]);
    if (hosts.count)
        command_add_launcher(words, &hosts, ranks);
    free(ranks);
    words_free(&hosts);
}

static void add_size(struct words *words, const char *flag, uint64_t bytes)
{
    static const char *const suffixes[] = {"", "K", "M", "G"};
    char text[32];
    int power = 0;
    for (; power + 1 < COUNT_OF(suffixes) && bytes % KIB == 0; power++)
        bytes /= KIB;
    TEXT_SET(text, "%llu%s", (unsigned long long)bytes, suffixes[power]);
    command_add_pair(words, flag, text);
}

/* It doubles up to the result's size, as the logs' sweeps do. */
static void add_sweep(struct words *words, double size)
{
    if (!(size >= 1 && size < 0x1p53))
        return;
    uint64_t first = (uint64_t)size;
    while (first % 2 == 0 && first / 2 >= MIB)
        first /= 2;
    add_size(words, "-b", first);
    add_size(words, "-e", (uint64_t)size);
    command_add_pair(words, "-f", "2");
}

/* A run that failed before its first row has no size or type, but the others of its kind do. */
static const cJSON *largest_alike(const cJSON *report, const cJSON *result)
{
    const cJSON *other = NULL, *largest = result;
    cJSON_ArrayForEach (other, json_member(report, "results"))
        if (json_agree(other, result, "workload") && json_agree(other, result, "ranks") &&
            json_number(other, "size") > json_number(largest, "size"))
            largest = other;
    return largest;
}

char *repeat_nccl_tests(const struct node_evidence *e, const cJSON *problem)
{
    const cJSON *result = evidence_result(e, problem);
    const cJSON *report = evidence_report(e, json_text(problem, "when"));
    const cJSON *sized = json_number(result, "size") > 0 ? result : largest_alike(report, result);
    static const char *const types[][2] = {
        {"f16", "half"}, {"bf16", "bfloat16"}, {"f64", "double"}};
    const char *workload = json_text(result, "workload");
    const bool split = strcmp(workload, "allreduce") == 0 || strcmp(workload, "allgather") == 0;
    struct words words = {0};
    char program[96];
    if (!*workload)
        return duplicate("");
    TEXT_SET(program, "%s%s_perf", split ? "all_" : "", workload + (split ? strlen("all") : 0));
    add_ranks_of_log(&words, result, evidence_group(e, problem));
    words_add(&words, program);
    add_sweep(&words, json_number(sized, "size"));
    for (int i = 0; i < COUNT_OF(types); i++)
        if (json_is(sized, "dtype", types[i][0]))
            command_add_pair(&words, "-d", types[i][1]);
    char *line = words_quoted(&words);
    words_free(&words);
    return line;
}
