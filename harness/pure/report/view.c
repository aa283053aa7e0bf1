#include "pure/report/view.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/report/format.h"
#include "shared/base/index.h"
#include "shared/base/text.h"

const char *const row_status_names[] = {"ok", "skipped", "wrong", "crashed", "timeout", NULL};

/* Zeroed room for an item for each one of the list. */
static void *room_for(const cJSON *list, size_t item_bytes)
{
    return allocate((size_t)cJSON_GetArraySize(list), item_bytes);
}

static const char *text_of(const cJSON *item)
{
    return cJSON_IsString(item) ? item->valuestring : "";
}

static double *read_samples(const cJSON *owner, int *count)
{
    const cJSON *list = json_member(owner, "samples"), *item = NULL;
    double *samples = room_for(list, sizeof *samples);
    cJSON_ArrayForEach (item, list)
        samples[(*count)++] = cJSON_GetNumberValue(item);
    return samples;
}

static void read_entries(struct row *row)
{
    const cJSON *list = json_member(row->json, "per_rank"), *item = NULL;
    row->entries = room_for(list, sizeof *row->entries);
    cJSON_ArrayForEach (item, list)
        row->entries[row->entry_count++] = (struct view_entry){.json = item,
                                                               .rank = json_int(item, "rank"),
                                                               .host = json_text(item, "host"),
                                                               .uuid = json_text(item, "uuid"),
                                                               .value = json_number(item, "value"),
                                                               .peak = json_number(item, "peak")};
}

static void read_pairs(struct row *row)
{
    const cJSON *list = json_member(row->json, "pairs"), *item = NULL;
    row->pairs = room_for(list, sizeof *row->pairs);
    cJSON_ArrayForEach (item, list)
        row->pairs[row->pair_count++] =
            (struct view_pair){.host = json_text(item, "host"),
                               .from = json_int(item, "from"),
                               .to = json_int(item, "to"),
                               .value = json_number(item, "value"),
                               .direct = cJSON_IsTrue(json_member(item, "direct"))};
}

static struct view_group read_group(const cJSON *json)
{
    const cJSON *ranks = json_member(json, "ranks"), *hosts = json_member(json, "hosts");
    const cJSON *item = NULL;
    struct view_group group = {.json = json,
                               .name = json_text(json, "name"),
                               .value = json_number(json, "value"),
                               .limit = json_number(json, "limit"),
                               .ranks = room_for(ranks, sizeof *group.ranks),
                               .hosts = room_for(hosts, sizeof *group.hosts)};
    cJSON_ArrayForEach (item, ranks)
        group.ranks[group.rank_count++] = item->valueint;
    cJSON_ArrayForEach (item, hosts)
        group.hosts[group.host_count++] = text_of(item);
    group.samples = read_samples(json, &group.sample_count);
    return group;
}

static void read_groups(struct row *row)
{
    const cJSON *list = json_member(row->json, "groups"), *item = NULL;
    row->grouping = json_text(row->json, "grouping");
    row->grouping_kind = grouping_named(row->grouping);
    row->groups = room_for(list, sizeof *row->groups);
    cJSON_ArrayForEach (item, list)
        row->groups[row->group_count++] = read_group(item);
}

static void read_failure(struct row *row)
{
    const cJSON *failed = row_failed(row) ? row->json : NULL;
    const cJSON *list = json_member(failed, "blamed"), *item = NULL;
    if (failed)
        row->failure = failure_read(failed);
    row->what = json_text(failed, "what");
    row->phase = json_text(failed, "phase");
    row->blamed = room_for(list, sizeof *row->blamed);
    cJSON_ArrayForEach (item, list) {
        const char *what = json_text(item, "what");
        row->blamed[row->blamed_count++] = (struct view_blamed){.json = item,
                                                                .rank = json_int(item, "rank"),
                                                                .host = json_text(item, "host"),
                                                                .uuid = json_text(item, "uuid"),
                                                                .failure = failure_read(item),
                                                                .what = *what ? what : row->what};
    }
}

static void read_program(struct row *row)
{
    const cJSON *program = json_member(row->json, "program");
    row->copy_seconds = json_number(json_member(program, "seconds"), "median");
    row->worst_copy_seconds = json_number(json_member(program, "seconds"), "worst");
    row->gpu_bytes = json_number(program, "gpu_memory_bytes");
    row->overlap = json_number(program, "overlap");
    row->never_used_gpu = cJSON_IsFalse(json_member(program, "used_gpu"));
    row->limit = json_text(program, "limit");
}

static struct comparison comparison_of(const cJSON *json, const struct row *base)
{
    return (struct comparison){.base = base,
                               .json = json,
                               .speedup = json_number(json, "speedup"),
                               .efficiency = json_number(json, "efficiency"),
                               .bandwidth_kept = json_number(json, "bandwidth_kept"),
                               .ratio = json_number(json, "ratio"),
                               .noise = json_number(json, "noise")};
}

static struct row read_row(const cJSON *json, const struct view *view)
{
    const int status = text_index(row_status_names, json_text(json, "status"));
    struct row row = {
        .json = json,
        .id = json_text(json, "id"),
        .label = json_text(json, "label"),
        .workload = json_text(json, "workload"),
        .variant = json_text(json, "variant"),
        .dtype = json_text(json, "dtype"),
        .mode = json_text(json, "mode"),
        .transport = json_text(json, "transport"),
        .unit = json_text(json, "unit"),
        .size = json_number(json, "size"),
        .ranks = json_int(json, "ranks"),
        .gpus = json_int(json, "gpus"),
        .cores = json_int(json, "cores"),
        .nodes = json_int(json, "nodes"),
        .streams = json_int(json, "streams"),
        .mps_percentage = json_int(json_member(json, "mps"), "thread_percentage"),
        .alone = json_member(json, "alone"),
        .strong = json_is(json, "scaling", "strong"),
        .spilled = json_number(json_member(json, "memory"), "spilled_bytes") > 0,
        .status = status < 0 ? ROW_CRASHED : (enum row_status)status,
        .reason = json_text(json, "reason"),
        .remark = json_text(json, "remark"),
        .value = json_number(json, "value"),
        .window_seconds = json_number(json, "window_seconds"),
        .rounds = json_int(json, "rounds"),
    };
    if (!*row.label)
        row.label = row.workload;
    row.imported = view->imported;
    row.devices = view->on_gpu ? row.gpus : row.cores;
    /* Work that also computes has a transport too, but not this unit. */
    row.collective =
        *row.transport && (strcmp(row.unit, "GB/s") == 0 || json_member(json, "in_place"));
    row.samples = read_samples(json, &row.sample_count);
    read_entries(&row);
    read_pairs(&row);
    read_groups(&row);
    read_failure(&row);
    read_program(&row);
    row.by_scale = row.by_mode = row.by_streams = row.by_link = comparison_of(NULL, NULL);
    return row;
}

static struct row *measured_row(const struct view *view, const struct json_index *ids,
                                const char *id)
{
    const int position = json_index_position(ids, id);
    return position >= 0 && view->rows[position].status == ROW_OK ? &view->rows[position] : NULL;
}

static void read_comparisons(const struct view *view)
{
    static const char *const lists[] = {"scaling", "modes", "streams", "links"};
    struct json_index ids = json_index_make(json_member(view->json, "results"), "id");
    const cJSON *item = NULL;
    for (int i = 0; i < COUNT_OF(lists); i++) {
        cJSON_ArrayForEach (item, json_member(view->json, lists[i])) {
            struct row *row = measured_row(view, &ids, json_text(item, "id"));
            const struct row *base = measured_row(view, &ids, json_text(item, "baseline"));
            if (!row || !base)
                continue;
            struct comparison *by_list[] = {&row->by_scale, &row->by_mode, &row->by_streams,
                                            &row->by_link};
            *by_list[i] = comparison_of(item, base);
        }
    }
    json_index_free(&ids);
}

static void read_ranks(struct view *view)
{
    const cJSON *list = json_member(view->json, "ranks"), *item = NULL;
    view->ranks = room_for(list, sizeof *view->ranks);
    cJSON_ArrayForEach (item, list) {
        const cJSON *device = json_member(item, "device");
        view->ranks[view->rank_count++] =
            (struct view_rank){.json = item,
                               .number = json_int(item, "rank"),
                               .host = json_text(item, "host"),
                               .nic = json_text(item, "nic"),
                               .device_name = json_text(device, "name"),
                               .uuid = json_text(device, "uuid"),
                               .pci = json_text(device, "pci"),
                               .nvlinks = json_int(device, "nvlinks"),
                               .nvlink_domain = json_text(device, "nvlink_domain")};
    }
}

static int by_host_then_number(const void *first, const void *second)
{
    const struct view_rank *a = *(struct view_rank *const *)first;
    const struct view_rank *b = *(struct view_rank *const *)second;
    const int order = strcmp(a->host, b->host);
    return order ? order : a->number - b->number;
}

/* Fills by_number and each rank's node. A number that no job could have gets neither. */
static void index_ranks(struct view *view)
{
    struct view_rank **sorted = allocate((size_t)view->rank_count, sizeof(struct view_rank *));
    int count = 0;
    for (struct view_rank *rank = view->ranks; rank < view->ranks + view->rank_count; rank++) {
        if (rank->number < 0 || rank->number >= LANES_MAX)
            continue;
        if (count == 0 || rank->number < view->rank_begin)
            view->rank_begin = rank->number;
        sorted[count++] = rank;
        if (rank->number >= view->rank_end)
            view->rank_end = rank->number + 1;
    }
    qsort(sorted, (size_t)count, sizeof(struct view_rank *), by_host_then_number);
    view->by_number =
        allocate((size_t)(view->rank_end - view->rank_begin), sizeof(struct view_rank *));
    for (int i = 0; i < count; i++) {
        const bool same_host = i > 0 && strcmp(sorted[i]->host, sorted[i - 1]->host) == 0;
        sorted[i]->node = same_host ? sorted[i - 1]->node : sorted[i]->number;
        view->by_number[sorted[i]->number - view->rank_begin] = sorted[i];
    }
    free(sorted);
}

static void read_errors(struct view *view)
{
    const cJSON *list = json_member(view->json, "errors"), *item = NULL;
    const cJSON *details = cJSON_GetArrayItem(json_member(view->json, "error_details"), 0);
    view->errors = room_for(list, sizeof *view->errors);
    cJSON_ArrayForEach (item, list) {
        view->errors[view->error_count++] = (struct view_error){.text = text_of(item),
                                                                .host = json_text(details, "host"),
                                                                .failure = failure_read(details)};
        details = details ? details->next : NULL;
    }
}

static enum report_status status_of(const cJSON *report)
{
    if (json_is(report, "status", "ok"))
        return REPORT_OK;
    return json_is(report, "status", "failed") ? REPORT_FAILED : REPORT_INCOMPLETE;
}

struct view view_of_ranks(const cJSON *report)
{
    struct view view = {.json = report,
                        .status = status_of(report),
                        .on_gpu = json_is(report, "backend", "cuda"),
                        .imported = cJSON_IsObject(json_member(report, "imported")),
                        .program = json_member(json_member(report, "run"), "program"),
                        .when = json_text(json_member(report, "run"), "when")};
    read_ranks(&view);
    index_ranks(&view);
    return view;
}

/* The train command's one result is labelled by the model's shape. People know its name better. */
static void label_by_model_name(struct view *view)
{
    const char *name = json_text(json_member(view->json, "training"), "model_name");
    if (!*name || view->row_count != 1)
        return;
    char label[160];
    TEXT_SET(label, "%.20s %.100s", view->rows->workload, name);
    if (strcmp(view->rows->dtype, "f32") != 0)
        TEXT_ADD(label, " %s", view->rows->dtype);
    text_make_one_line(label);
    view->rows->label = view->model_label = duplicate(label);
}

struct view view_make(const cJSON *report)
{
    const cJSON *results = json_member(report, "results"), *result = NULL;
    struct view view = view_of_ranks(report);
    view.rows = room_for(results, sizeof *view.rows);
    cJSON_ArrayForEach (result, results)
        view.rows[view.row_count++] = read_row(result, &view);
    label_by_model_name(&view);
    read_comparisons(&view);
    read_errors(&view);
    return view;
}

void view_free(struct view *view)
{
    for (int i = 0; i < view->row_count; i++) {
        const struct row *row = &view->rows[i];
        for (int j = 0; j < row->group_count; j++) {
            free(row->groups[j].ranks);
            free(row->groups[j].hosts);
            free(row->groups[j].samples);
        }
        free(row->samples);
        free(row->entries);
        free(row->pairs);
        free(row->groups);
        free(row->blamed);
    }
    free(view->rows);
    free(view->ranks);
    free(view->by_number);
    free(view->errors);
    free(view->model_label);
    *view = (struct view){0};
}

int view_count(const struct view *view, enum row_status status)
{
    int count = 0;
    for (int i = 0; i < view->row_count; i++)
        count += view->rows[i].status == status;
    return count;
}

const struct view_rank *view_rank_numbered(const struct view *view, int number)
{
    return number >= view->rank_begin && number < view->rank_end
               ? view->by_number[number - view->rank_begin]
               : NULL;
}
