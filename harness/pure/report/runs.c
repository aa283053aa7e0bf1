#include "pure/report/runs.h"

#include <stdlib.h>
#include <string.h>

#include "pure/report/labels.h"
#include "pure/report/saved.h"
#include "shared/base/files.h"

static const char *report_when(const cJSON *report)
{
    return json_text(json_member(report, "run"), "when");
}

static void drop_details(cJSON *report)
{
    static const char *const details[] = {"per_rank", "pairs", "groups"};
    cJSON *result = NULL;
    cJSON_ArrayForEach (result, json_member(report, "results"))
        for (int i = 0; i < COUNT_OF(details); i++)
            cJSON_DeleteItemFromObjectCaseSensitive(result, details[i]);
}

enum status lone_run_load(const char *path, bool detailed, struct lone_run *lone)
{
    cJSON *report = NULL;
    lone->pool = json_pool_make();
    json_pool_use(lone->pool);
    const enum status status = report_load(path, &report);
    if (!detailed)
        drop_details(report);
    json_pool_use(NULL);
    lone->run = (struct run){.path = duplicate(path), .report = report, .view = view_make(report)};
    if (status != STATUS_OK)
        lone_run_free(lone);
    return status;
}

void lone_run_free(struct lone_run *lone)
{
    view_free(&lone->run.view);
    free(lone->run.path);
    json_pool_free(lone->pool);
}

static enum status add_file(void *context, const char *path)
{
    struct runs *runs = context;
    for (int i = 0; i < runs->count; i++)
        if (file_is_same(runs->items[i].path, path))
            return STATUS_OK;
    if (runs->count == RUNS_MAX)
        return FAIL(STATUS_USAGE, "%s is beyond the limit of %d reports; keep only the recent ones",
                    path, RUNS_MAX);
    cJSON *report = NULL;
    TRY(report_load(path, &report));
    int at = runs->count++;
    runs->items = reallocate(runs->items, (size_t)runs->count, sizeof *runs->items);
    for (; at > 0 && strcmp(report_when(runs->items[at - 1].report), report_when(report)) > 0; at--)
        runs->items[at] = runs->items[at - 1];
    runs->items[at] = (struct run){.path = duplicate(path), .report = report};
    if (runs->count == 1 || runs->detailed)
        return STATUS_OK;
    const bool is_newest = at == runs->count - 1;
    drop_details(is_newest ? runs->items[at - 1].report : report);
    return STATUS_OK;
}

enum status runs_load(char *const *paths, int count, const char *except, struct runs *runs)
{
    *runs = (struct runs){.detailed = runs->detailed};
    TRY(report_walk(paths, count, except, add_file, runs));
    for (int i = 0; i < runs->count; i++)
        runs->items[i].view = view_make(runs->items[i].report);
    return STATUS_OK;
}

void runs_leave_out(struct runs *runs, int index, const char *reason)
{
    struct run *run = &runs->items[index];
    if (!runs->left_out)
        runs->left_out = cJSON_CreateArray();
    cJSON *entry = json_add_object(runs->left_out, NULL);
    json_add_text(entry, "path", run->path);
    json_add_text(entry, "reason", reason);
    view_free(&run->view);
    free(run->path);
    cJSON_Delete(run->report);
    memmove(run, run + 1, (size_t)(--runs->count - index) * sizeof *run);
}

static void copy_labels(const cJSON *report, cJSON *entry)
{
    if (entry && labels_of_report(report))
        cJSON_AddItemToObject(entry, "labels", cJSON_Duplicate(labels_of_report(report), true));
}

void runs_label_comparison(const struct runs *baselines, const cJSON *current, cJSON *answer)
{
    copy_labels(current, json_member(answer, "current"));
    for (int i = 0; i < baselines->count; i++)
        copy_labels(baselines->items[i].report,
                    cJSON_GetArrayItem(json_member(answer, "baselines"), i));
}

void runs_free(struct runs *runs)
{
    /* The views go first: freeing a large block after a tree makes glibc merge all the tree's. */
    for (int i = 0; i < runs->count; i++)
        view_free(&runs->items[i].view);
    for (int i = 0; i < runs->count; i++) {
        free(runs->items[i].path);
        cJSON_Delete(runs->items[i].report);
    }
    free(runs->items);
    cJSON_Delete(runs->left_out);
    *runs = (struct runs){0};
}
