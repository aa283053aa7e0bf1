#include "pure/report/report_files.h"

#include <dirent.h>
#include <fnmatch.h>
#include <math.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "pure/report/dates.h"
#include "pure/report/saved.h"
#include "shared/base/files.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"
#include "shared/base/words.h"

enum { FOLDER_DEPTH_MAX = 3 }; /* as in 2026/01/31 */
enum { HEAD_BYTES = 1024, WHEN_LENGTH = 20 };
/* A night starts this long before the hour in which most runs start. */
enum { EARLY_HOURS = 6 };

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* Adds the folder if it has reports, and otherwise the folders in it that have. One that cannot be
 * read is added too, so that report_walk says so. */
// NOLINTNEXTLINE(misc-no-recursion): at most FOLDER_DEPTH_MAX deep
static void find_folders(const char *folder, int depth, struct words *found)
{
    struct stat info;
    struct dirent **entries = NULL;
    if (stat(folder, &info) != 0 || !S_ISDIR(info.st_mode))
        return;
    const int count = scandir(folder, &entries, is_visible, versionsort);
    bool walked = count < 0;
    for (int i = 0; i < count; i++)
        walked |= fnmatch("*.json", entries[i]->d_name, FNM_CASEFOLD) == 0;
    if (walked)
        words_add(found, folder);
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX + NAME_MAX + 1];
        TEXT_SET(path, "%s%s%s", folder, folder[strlen(folder) - 1] == '/' ? "" : "/",
                 entries[i]->d_name);
        if (!walked && depth < FOLDER_DEPTH_MAX)
            find_folders(path, depth + 1, found);
        free(entries[i]);
    }
    free(entries);
}

enum status report_walk_deep(char *const *paths, int count, report_taker *take, void *context)
{
    struct words found = {0};
    for (int i = 0; i < count; i++) {
        const int before = found.count;
        find_folders(paths[i], 0, &found);
        if (found.count == before)
            words_add(&found, paths[i]);
    }
    const enum status status = report_walk(found.items, found.count, NULL, take, context);
    words_free(&found);
    return status;
}

struct listing {
    struct report_files *files;
    void *seen; /* a tree of struct stat */
};

static int by_identity(const void *first, const void *second)
{
    const struct stat *a = first, *b = second;
    return a->st_dev != b->st_dev ? ORDER(a->st_dev, b->st_dev) : ORDER(a->st_ino, b->st_ino);
}

static enum status add_file(void *context, const char *path)
{
    struct listing *listing = context;
    struct report_files *files = listing->files;
    struct stat info;
    if (stat(path, &info) == 0) {
        if (tfind(&info, &listing->seen, by_identity))
            return STATUS_OK;
        allocated(tsearch(memcpy(allocate(1, sizeof info), &info, sizeof info), &listing->seen,
                          by_identity));
        files->has_pipe |= !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode);
    }
    files->items = grow_array(files->items, files->count, sizeof *files->items);
    files->items[files->count] =
        (struct report_file){.path = duplicate(path), .day = NO_DAY, .place = files->count};
    files->count++;
    return STATUS_OK;
}

/* In a report as gpubench writes it, "run" is the first object and "when" its first member. */
static bool peek_when(const char *path, char when[WHEN_LENGTH + 2])
{
    char head[HEAD_BYTES];
    file_read_short(head, sizeof head, "%s", path);
    const char *outer = strchr(head, '{'), *inner = outer ? strchr(outer + 1, '{') : NULL;
    const char *run = strstr(head, "\"run\"");
    return run && inner && run < inner &&
           sscanf(run, "\"run\" : { \"when\" : \"%21[^\"]", when) == 1 && date_is_as_written(when);
}

static char *read_when(const char *path)
{
    char peeked[WHEN_LENGTH + 2];
    cJSON *report = NULL;
    if (peek_when(path, peeked))
        return duplicate(peeked);
    if (report_load(path, &report) != STATUS_OK)
        return duplicate(""); /* whoever loads it again says what is wrong */
    char *when = duplicate(json_text(json_member(report, "run"), "when"));
    cJSON_Delete(report);
    return when;
}

static int by_time(const void *first, const void *second)
{
    const struct report_file *a = first, *b = second;
    const int order = strcmp(a->when, b->when);
    return order ? order : a->place - b->place;
}

/* Midnight UTC may fall in the middle of a site's nightly runs, so it cannot divide the nights. */
static void assign_nights(struct report_files *files)
{
    int runs_by_hour[24] = {0}, usual = 0;
    for (int i = 0; i < files->count; i++) {
        const double hours = floor(date_seconds(files->items[i].when) / 3600);
        if (!isnan(hours))
            runs_by_hour[(int)(hours - 24 * floor(hours / 24))]++;
    }
    for (int hour = 0; hour < 24; hour++)
        if (runs_by_hour[hour] > runs_by_hour[usual])
            usual = hour;
    for (int i = 0; i < files->count; i++) {
        const double hours = date_seconds(files->items[i].when) / 3600;
        if (!isnan(hours))
            files->items[i].day = (int)floor((hours - usual + EARLY_HOURS) / 24);
    }
}

enum status report_files_list(char *const *paths, int count, struct report_files *files)
{
    struct listing listing = {.files = files};
    *files = (struct report_files){0};
    const enum status status = report_walk_deep(paths, count, add_file, &listing);
    tdestroy(listing.seen, free);
    TRY(status);
    for (int i = 0; i < files->count; i++)
        files->items[i].when = files->has_pipe ? duplicate("") : read_when(files->items[i].path);
    if (files->count)
        qsort(files->items, (size_t)files->count, sizeof *files->items, by_time);
    assign_nights(files);
    return STATUS_OK;
}

void report_files_free(struct report_files *files)
{
    for (int i = 0; i < files->count; i++) {
        free(files->items[i].path);
        free(files->items[i].when);
    }
    free(files->items);
    *files = (struct report_files){0};
}

bool report_file_mentions(const struct report_file *file, const char *const *texts)
{
    char *content = NULL;
    size_t length = 0;
    if (file_read(file->path, REPORT_LIMIT_BYTES, &content, &length) != STATUS_OK)
        return false;
    bool found = strlen(content) < length; /* UTF-16 has to be loaded to tell */
    for (; *texts && !found; texts++)
        found = strstr(content, *texts);
    free(content);
    return found;
}
