#include "compare/runs.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"
#include "render/deliver.h"
#include "report/saved.h"

const char *report_when(const cJSON *report)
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

static enum status add_file(struct runs *runs, const char *path)
{
    for (int i = 0; i < runs->count; i++)
        if (file_is_same(runs->items[i].path, path))
            return STATUS_OK;
    if (runs->count == RUNS_MAX)
        return FAIL(STATUS_USAGE, "%s is beyond the limit of %d reports; keep only the recent ones",
                    path, RUNS_MAX);
    cJSON *report = NULL;
    TRY(report_load(path, &report));
    int at = runs->count++;
    for (; at > 0 && strcmp(report_when(runs->items[at - 1].report), report_when(report)) > 0; at--)
        runs->items[at] = runs->items[at - 1];
    runs->items[at] = (struct run){duplicate(path), report};
    if (runs->count > 1 && !runs->detailed)
        drop_details(runs->items[at == runs->count - 1 ? at - 1 : at].report);
    return STATUS_OK;
}

static int is_report_name(const struct dirent *entry)
{
    return fnmatch("*.json", entry->d_name, FNM_PERIOD | FNM_CASEFOLD) == 0;
}

static enum status add_folder(struct runs *runs, const char *folder, const char *except)
{
    struct dirent **entries = NULL;
    const int count = scandir(folder, &entries, is_report_name, versionsort);
    if (count < 0)
        return FAIL(STATUS_USAGE, "cannot read %s: %s", folder, strerror(errno));
    enum status status = STATUS_OK;
    int taken = 0;
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX + NAME_MAX + 1];
        TEXT_SET(path, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
                 entries[i]->d_name);
        if (status == STATUS_OK && !(except && file_is_same(path, except))) {
            status = add_file(runs, path);
            taken++;
        }
        free(entries[i]);
    }
    free(entries);
    return taken ? status
                 : FAIL(STATUS_USAGE, "the folder %s holds no %sreport (*.json)", folder,
                        count ? "other " : "");
}

enum status runs_load(char *const *paths, int count, const char *except, struct runs *runs)
{
    *runs = (struct runs){runs->detailed, 0, allocate(RUNS_MAX, sizeof *runs->items)};
    for (int i = 0; i < count; i++) {
        struct stat info;
        const bool folder = stat(paths[i], &info) == 0 && S_ISDIR(info.st_mode);
        TRY(folder ? add_folder(runs, paths[i], except) : add_file(runs, paths[i]));
    }
    return STATUS_OK;
}

enum status runs_protect(const struct runs *runs, const char *output)
{
    for (int i = 0; i < runs->count; i++)
        TRY(delivery_spares(output, runs->items[i].path));
    return STATUS_OK;
}

void runs_free(struct runs *runs)
{
    for (int i = 0; i < runs->count; i++) {
        free(runs->items[i].path);
        cJSON_Delete(runs->items[i].report);
    }
    free(runs->items);
    *runs = (struct runs){0};
}
