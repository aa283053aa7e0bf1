/* From runs as they were read, to those that the report can use. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/import/nccl.h"
#include "pure/import/nccl_errors.h"
#include "pure/import/nccl_kinds.h"
#include "pure/report/id.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"

enum { NCCL_UNHANDLED_CUDA_ERROR = 1 };

static int by_name(const void *first, const void *second)
{
    return strverscmp(*(const char *const *)first, *(const char *const *)second);
}

static void list_hosts(struct nccl_run *run)
{
    const char **names = allocate((size_t)run->host_count, sizeof *names);
    size_t bytes = 1;
    for (int i = 0; i < run->host_count; i++) {
        if (run->hosts[i].ranks)
            names[run->nodes++] = run->hosts[i].name;
        bytes += strlen(run->hosts[i].name) + 1;
    }
    qsort((void *)names, (size_t)run->nodes, sizeof *names, by_name);
    char *end = run->host_list = allocate(bytes, 1);
    for (int i = 0; i < run->nodes; i++)
        end = stpcpy(stpcpy(end, i ? "\n" : ""), names[i]);
    if (run->nodes) {
        char first[24];
        TEXT_SET(first, "%s", text_tail(names[0], sizeof first - 1));
        TEXT_SET(run->hosts_name, "%s+%s", first, id_digest(run->host_list).text);
    }
    free((void *)names);
}

/* With NCCL_TESTS_SPLIT the table has the size of the first rank's group. */
static void count_groups(struct nccl_run *run)
{
    struct lookup groups = {0};
    for (int i = 0; i < run->rank_count; i++) {
        char key[16];
        TEXT_SET(key, "%d", run->ranks[i].group);
        const bool in_first = lookup_number(&groups, key) == 0;
        run->group_ranks += in_first;
        run->group_spans_hosts |= in_first && run->ranks[i].host != run->ranks->host;
    }
    run->groups = groups.count;
    lookup_free(&groups);
}

static void forget_ranks(struct nccl_run *run)
{
    for (int i = 0; i < run->rank_count; i++) {
        run->hosts[run->ranks[i].host].ranks = 0;
        free(run->ranks[i].model);
    }
    run->rank_count = 0;
}

static enum status settle_devices(struct nccl_run *run)
{
    const bool failed = nccl_run_failed(run);
    const bool seen_to_start =
        run->from_json || *run->program || *run->tests_version || run->aggregated;
    if (run->ranks_missing && !failed)
        return FAIL(STATUS_USAGE, "the run's list of devices lacks some ranks");
    if (!run->rank_count && (!failed || (!seen_to_start && !run->trouble.kind)))
        return FAIL(STATUS_USAGE, "the table has no list of devices (\"# Using devices\") before "
                                  "it, so its hosts and ranks are unknown");
    if (run->ranks_missing)
        forget_ranks(run);
    list_hosts(run);
    count_groups(run);
    if (run->group_ranks == 1 && !failed)
        return FAIL(STATUS_USAGE, "the run has one rank%s, so it has no bus bandwidth",
                    run->groups > 1 ? " in each group" : "");
    return STATUS_OK;
}

static enum status name_collective(const struct import *import, struct nccl_run *run)
{
    bool several = false;
    char fitting[256];
    run->collective = collective_kind_in(run->program, "_perf", &several);
    if (run->collective)
        return STATUS_OK;
    if (text_starts(run->program, "alltoallv"))
        return FAIL(STATUS_USAGE,
                    "alltoallv is not read: its log does not say what each rank sent");
    if (run->hinted && run_could_be(run, run->hinted))
        run->collective = run->hinted;
    else if (import->workload && run_could_be(run, import->workload))
        run->collective = import->workload;
    /* A failure with no figures is worth keeping even without a name. */
    if (run->collective || ((!run->row_count || !run->group_ranks) && nccl_run_failed(run)))
        return STATUS_OK;
    run_list_kinds(run, fitting, sizeof fitting);
    if (!*fitting)
        return FAIL(STATUS_USAGE, "the run's rows fit no collective on the %d ranks that it lists",
                    run->group_ranks);
    if (import->workload)
        return FAIL(STATUS_USAGE, "the run's rows contradict --workload %s; they fit %s",
                    import->workload->workload, fitting);
    return FAIL(STATUS_USAGE,
                "the log does not name its collective: add --workload NAME (its rows fit %s)",
                fitting);
}

static enum status check_rows(struct import *import, struct nccl_run *run)
{
    const int ranks = run->group_ranks;
    int agreeing = 0, contradicting = 0, figures = 0;
    if (!run->collective || ranks < 2)
        return STATUS_OK;
    for (int i = 0; i < run->row_count; i++) {
        const struct nccl_row *row = &run->rows[i];
        const bool agrees = row_agrees(row, run->collective, ranks);
        const bool telling = row->halves[0].busbw.value + row->halves[1].busbw.value >= 2;
        agreeing += agrees && telling;
        contradicting += !agrees && telling;
    }
    if (contradicting > agreeing && !nccl_run_failed(run))
        return FAIL(STATUS_USAGE, "the run's rows do not fit %s on the %d ranks that it lists",
                    run->collective->workload, ranks);
    for (int i = 0; i < run->row_count; i++) {
        struct nccl_row *row = &run->rows[i];
        const struct source source = {run->source.path, row->line};
        if (!row_agrees(row, run->collective, ranks)) {
            note_unused(import, source,
                        "the row for %llu bytes is damaged: its size, time and bandwidths disagree",
                        (unsigned long long)row->size);
            continue;
        }
        for (struct nccl_half *half = row->halves; half < row->halves + 2; half++)
            half->value = half_bandwidth(row, half, run->collective, ranks);
        if (row->halves[0].value > 0 || row->halves[1].value > 0)
            figures++;
        else
            note_unused(import, source, "the row for %llu bytes has no bandwidth",
                        (unsigned long long)row->size);
    }
    if (!figures && !nccl_run_failed(run))
        return FAIL(STATUS_USAGE, "the run has no row with a bandwidth");
    return STATUS_OK;
}

static enum status settle_run(struct import *import, struct nccl_run *run)
{
    const struct failure failure = run->trouble.failure;
    if (failure.library == LIBRARY_NCCL && failure.code == NCCL_UNHANDLED_CUDA_ERROR &&
        run->warned.kind)
        trouble_record(run, &run->warned, run->warned_host);
    TRY(settle_devices(run));
    TRY(name_collective(import, run));
    return check_rows(import, run);
}

/* The rest of this file finds runs that were read twice. Containers give every run the same process
 * ids, so the figures must agree too. */

static int identity_order(const struct nccl_run *a, const struct nccl_run *b)
{
    const int orders[] = {
        a->rank_count - b->rank_count,
        a->rank_count && b->rank_count ? a->ranks->pid - b->ranks->pid : 0,
        strcmp(a->host_list, b->host_list),
        strcmp(a->collective ? a->collective->workload : "",
               b->collective ? b->collective->workload : ""),
        a->rank_count
            ? 0
            : strcmp(a->host_count ? a->hosts->name : "", b->host_count ? b->hosts->name : ""),
    };
    return first_difference(orders, COUNT_OF(orders));
}

/* The figure of a run that tells most about which run it is. */
static struct printed first_figure(const struct nccl_run *run)
{
    if (!run->row_count)
        return (struct printed){0};
    const struct nccl_half *half = &run->rows->halves[!run->rows->halves[0].present];
    return half->time_us.value > 0 ? half->time_us : half->algbw;
}

static int by_identity(const void *first, const void *second)
{
    const struct nccl_run *a = *(struct nccl_run *const *)first;
    const struct nccl_run *b = *(struct nccl_run *const *)second;
    const double x = first_figure(a).value, y = first_figure(b).value;
    const int orders[] = {identity_order(a, b), (x > y) - (x < y),
                          source_order(a->source, b->source)};
    return first_difference(orders, COUNT_OF(orders));
}

static bool same_figure(struct printed a, struct printed b)
{
    return a.value == b.value ||
           (a.error != b.error && fabs(a.value - b.value) <= a.error + b.error);
}

static bool same_row(const struct nccl_row *a, const struct nccl_row *b)
{
    for (int i = 0; i < 2; i++)
        if (!same_figure(a->halves[i].time_us, b->halves[i].time_us) ||
            !same_figure(a->halves[i].algbw, b->halves[i].algbw))
            return false;
    return a->size == b->size && a->type == b->type && a->op == b->op && a->root == b->root;
}

/* Whether `part` says nothing that `whole` does not: it is a copy, or the start of one. */
static bool is_within(const struct nccl_run *part, const struct nccl_run *whole)
{
    if (part->row_count > whole->row_count || (part->finished && !whole->finished))
        return false;
    if (part->finished &&
        (part->row_count < whole->row_count || part->out_of_bounds != whole->out_of_bounds))
        return false;
    if (part->trouble.kind && !part->from_json &&
        strcmp(part->trouble.words, whole->trouble.words) != 0)
        return false;
    /* With no figure to compare, a later attempt looks the same. */
    if (!part->row_count && (whole->finished || part->source.path == whole->source.path))
        return false;
    for (int i = 0; i < part->row_count; i++)
        if (!same_row(&part->rows[i], &whole->rows[i]))
            return false;
    return true;
}

static void drop_copy(struct import *import, struct nccl_run *copy, struct nccl_run *kept)
{
    const cJSON *variable = NULL;
    copy->dropped = true;
    note_unused(import, copy->source, "the same run as %s:%d, so it counts once", kept->source.path,
                kept->source.line);
    if (!kept->date)
        kept->date = copy->date;
    cJSON_ArrayForEach (variable, copy->variables)
        nccl_run_set_variable(kept, variable->string, variable->valuestring);
}

/* Of two that are alike, the text is kept: the JSON lists only each process's first GPU. */
static void drop_copies(struct import *import)
{
    enum { NEIGHBOURS = 64 };
    struct nccl_run **runs = import->nccl_runs;
    qsort(runs, (size_t)import->nccl_run_count, sizeof(struct nccl_run *), by_identity);
    for (int i = 0; i < import->nccl_run_count; i++) {
        struct nccl_run *a = runs[i];
        for (int j = i + 1, tried = 0; j < import->nccl_run_count && tried < NEIGHBOURS; j++) {
            struct nccl_run *b = runs[j];
            if (a->dropped || identity_order(a, b) != 0)
                break;
            tried++;
            if (b->dropped)
                continue;
            const bool a_within = is_within(a, b), b_within = is_within(b, a);
            if (a_within && (!b_within || (a->from_json && !b->from_json))) {
                drop_copy(import, a, b);
            } else if (b_within) {
                drop_copy(import, b, a);
                tried--;
            }
        }
    }
}

static void take_out_dropped(struct import *import)
{
    int kept = 0;
    for (int i = 0; i < import->nccl_run_count; i++) {
        if (import->nccl_runs[i]->dropped)
            nccl_run_free(import->nccl_runs[i]);
        else
            import->nccl_runs[kept++] = import->nccl_runs[i];
    }
    import->nccl_run_count = kept;
}

static int by_date(const void *first, const void *second)
{
    const struct nccl_run *a = *(struct nccl_run *const *)first;
    const struct nccl_run *b = *(struct nccl_run *const *)second;
    if (a->date != b->date)
        return a->date < b->date ? -1 : 1;
    return source_order(a->source, b->source);
}

void nccl_settle(struct import *import)
{
    for (int i = 0; i < import->nccl_run_count; i++) {
        struct nccl_run *run = import->nccl_runs[i];
        if (!run->dropped && settle_run(import, run) != STATUS_OK) {
            run->dropped = true;
            note_unused(import, run->source, "%s", failure_text());
        }
    }
    take_out_dropped(import);
    if (!import->nccl_run_count)
        return;
    drop_copies(import);
    take_out_dropped(import);
    qsort(import->nccl_runs, (size_t)import->nccl_run_count, sizeof(struct nccl_run *), by_date);
}
