/* A run that failed or was cut short, as one result with no figure. */
#include <string.h>

#include "pure/import/nccl_results.h"
#include "pure/report/id.h"
#include "shared/base/text.h"

struct ending {
    const char *status;
    struct failure failure;
    char words[900];
};

static struct ending wrong_ending(const struct nccl_run *run)
{
    struct ending ending = {.status = "wrong", .failure.cause = CAUSE_WRONG_RESULT};
    const struct nccl_row *row = nccl_run_wrong_row(run);
    if (row)
        TEXT_SET(ending.words, "#wrong is %g at %s", row->halves[row->halves[0].wrong == 0].wrong,
                 format_bytes(row->size).text);
    else
        TEXT_SET(ending.words, "Out of bounds values: FAILED");
    return ending;
}

static struct ending ending_of(const struct nccl_run *run)
{
    const struct trouble *trouble = &run->trouble;
    if (trouble->kind != TROUBLE_CUDA && (run->out_of_bounds || nccl_run_wrong_row(run)))
        return wrong_ending(run);
    struct ending ending = {.status = "timeout", .failure.cause = CAUSE_CUT_SHORT};
    if (trouble->kind) {
        ending.failure = trouble->failure;
        TEXT_SET(ending.words, "%s", trouble->words);
    } else {
        TEXT_SET(ending.words, "the log ends before the run does");
    }
    if (trouble->kind > TROUBLE_KILLED && trouble->kind != TROUBLE_TIMEOUT)
        ending.status = "crashed";
    return ending;
}

/* "node07 and node09", or "node01 and 9 other nodes"; "" if the log names none. */
static void name_hosts(const struct nccl_run *run, char *out, size_t size)
{
    const char *first = run->host_list, *second = strchrnul(first, '\n');
    text_format(out, size, "%.*s", (int)(second - first), first);
    if (run->nodes == 2)
        text_append(out, size, " and %s", second + 1);
    else if (run->nodes > 2)
        text_append(out, size, " and %d other nodes", run->nodes - 1);
    for (int i = 0; i < run->host_count && !*out; i++)
        if (run->hosts[i].named_in_error)
            text_format(out, size, "%s", run->hosts[i].name);
}

static void blame(const struct nccl_writer *writer, cJSON *list, int number,
                  const struct nccl_host *host)
{
    cJSON *entry = nccl_add_gpu(writer, list, number);
    json_add_text(entry, "pci", writer->gpus.items[number].pci);
    if (host->cuda.cause)
        failure_write(entry, host->cuda);
}

/* A CUDA error is its own host's. Of any other, the log does not say whose it is. */
static void add_blamed(const struct nccl_writer *writer, const struct nccl_run *run, cJSON *out)
{
    const struct nccl_gpus *gpus = &writer->gpus;
    cJSON *list = cJSON_CreateArray();
    bool cuda = false;
    for (int i = 0; i < run->host_count; i++)
        cuda |= run->hosts[i].cuda.cause && (run->hosts[i].ranks || !run->rank_count);
    for (int i = 0; i < run->rank_count; i++) {
        const struct nccl_host *host = &run->hosts[run->ranks[i].host];
        if (!cuda || host->cuda.cause)
            blame(writer, list, run->ranks[i].number, host);
    }
    for (int i = 0; i < run->host_count && !run->rank_count; i++) {
        const struct nccl_host *host = &run->hosts[i];
        if (!host->named_in_error || (cuda && !host->cuda.cause))
            continue;
        for (int number = lookup_find(&gpus->first_of_host, host->name);
             number < gpus->count && strcmp(gpus->items[number].host, host->name) == 0; number++)
            blame(writer, list, number, host);
    }
    if (list->child)
        cJSON_AddItemToObject(out, "blamed", list);
    else
        cJSON_Delete(list);
}

static void add_reached(const struct nccl_run *run, cJSON *list)
{
    for (int i = 0; i < run->row_count; i++) {
        const struct nccl_row *row = &run->rows[i];
        const struct nccl_half *half = &row->halves[!row->halves[0].present];
        if (half->value == 0 || half->wrong > 0)
            continue;
        cJSON *entry = json_add_object(list, NULL);
        json_add_count(entry, "size", (long long)row->size);
        json_add_figure(entry, "value", half->value);
    }
}

void nccl_write_failure(struct nccl_writer *writer, const struct nccl_run *run)
{
    const struct nccl_subject subject = {.run = run, .row = run->row_count ? run->rows : NULL};
    const struct ending ending = ending_of(run);
    char id[ID_MAX], hosts[2 * HOST_BYTES + 32], reason[FAILURE_TEXT_MAX];
    nccl_make_id(writer, subject, id);
    const int earlier = lookup_find(&writer->failed_ids, id) + 1;
    lookup_set(&writer->failed_ids, id, earlier);
    id_add(id, "failed=%d", earlier + 1);

    name_hosts(run, hosts, sizeof hosts);
    TEXT_SET(reason, "%s%s%s", hosts, *hosts ? ": " : "", ending.words);
    if (*run->last_warning && strcmp(run->last_warning, ending.words) != 0)
        TEXT_ADD(reason, "\nNCCL's last warning: %s", run->last_warning);

    cJSON *out = nccl_add_result(writer, subject, id);
    no_samples_write(out, ending.status, reason);
    failure_write(out, ending.failure);
    json_add_text(out, "what", ending.words);
    json_add_text(out, "phase", "measure");
    source_write(out, run->source);
    add_blamed(writer, run, out);
    add_reached(run, cJSON_AddArrayToObject(out, "reached"));
}
