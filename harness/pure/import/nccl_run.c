#include "pure/import/nccl_run.h"

#include <stdlib.h>
#include <string.h>

#include "pure/report/format.h"
#include "shared/base/recordable.h"
#include "shared/base/text.h"

struct nccl_run *nccl_run_add(struct import *import, struct source source)
{
    struct nccl_run *run = allocate(1, sizeof *run);
    run->source = source;
    run->variables = cJSON_CreateObject();
    import->nccl_runs =
        grow_array(import->nccl_runs, import->nccl_run_count, sizeof(struct nccl_run *));
    import->nccl_runs[import->nccl_run_count++] = run;
    return run;
}

void nccl_run_free(struct nccl_run *run)
{
    for (int i = 0; i < run->host_count; i++)
        free(run->hosts[i].name);
    for (int i = 0; i < run->rank_count; i++)
        free(run->ranks[i].model);
    free(run->hosts);
    free(run->ranks);
    free(run->rows);
    free(run->host_list);
    lookup_free(&run->host_numbers);
    cJSON_Delete(run->variables);
    free(run);
}

int nccl_run_host(struct nccl_run *run, const char *name)
{
    char clean[HOST_BYTES];
    TEXT_SET(clean, "%s", name);
    text_make_one_line(clean);
    const int position = lookup_number(&run->host_numbers, clean);
    if (position == run->host_count) {
        run->hosts = grow_array(run->hosts, run->host_count, sizeof *run->hosts);
        run->hosts[run->host_count++] = (struct nccl_host){.name = duplicate(clean)};
    }
    return position;
}

void nccl_run_add_rank(struct nccl_run *run, const char *host, struct nccl_rank rank)
{
    if (run->rank_count == LANES_MAX) {
        run->ranks_missing = true;
        return;
    }
    rank.host = nccl_run_host(run, host);
    rank.model = duplicate(rank.model);
    run->hosts[rank.host].ranks++;
    run->ranks = grow_array(run->ranks, run->rank_count, sizeof *run->ranks);
    run->ranks[run->rank_count++] = rank;
}

void nccl_run_add_row(struct nccl_run *run, const struct nccl_row *row)
{
    run->rows = grow_array(run->rows, run->row_count, sizeof *run->rows);
    run->rows[run->row_count++] = *row;
}

void nccl_run_set_variable(struct nccl_run *run, const char *name, const char *value)
{
    enum { VARIABLES_MAX = 128 };
    if (!text_starts(name, "NCCL_") || name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_")])
        return;
    if (*value && variable_is_recordable(name) && !json_member(run->variables, name) &&
        cJSON_GetArraySize(run->variables) < VARIABLES_MAX)
        json_add_text(run->variables, name, value);
}

void nccl_run_set_version(struct nccl_run *run, int code)
{
    const int major = code < 10000 ? 1000 : 10000; /* the code grew a digit with NCCL 2.9 */
    if (code > 0)
        TEXT_SET(run->nccl_version, "%d.%d.%d", code / major, code % major / 100, code % 100);
}

const struct nccl_row *nccl_run_wrong_row(const struct nccl_run *run)
{
    for (int i = 0; i < run->row_count; i++)
        if (run->rows[i].halves[0].wrong > 0 || run->rows[i].halves[1].wrong > 0)
            return &run->rows[i];
    return NULL;
}

bool nccl_run_failed(const struct nccl_run *run)
{
    return !run->finished || run->out_of_bounds || run->trouble.kind >= TROUBLE_TIMEOUT ||
           nccl_run_wrong_row(run);
}
