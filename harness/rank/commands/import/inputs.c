#include "rank/commands/import/inputs.h"

#include <errno.h>
#include <fnmatch.h>
#include <fts.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pure/import/lookup.h"
#include "pure/report/saved.h"
#include "shared/base/files.h"
#include "shared/base/text.h"

struct walk {
    struct import *import;
    const char *output;
    struct lookup seen; /* by device and inode */
};

/* The report of an earlier import, or the empty file that the shell has made for this one. */
static enum status check_replaceable(const char *path, const struct stat *info)
{
    cJSON *report = NULL;
    const bool earlier = report_load(path, &report) == STATUS_OK;
    cJSON_Delete(report);
    if (earlier || info->st_size == 0)
        return STATUS_OK;
    return FAIL(STATUS_USAGE,
                "-o would replace %s, which is an input (a file to import); name another file",
                path);
}

static bool seen_before(struct walk *walk, const struct stat *info)
{
    char key[64];
    TEXT_SET(key, "%llu %llu", (unsigned long long)info->st_dev, (unsigned long long)info->st_ino);
    const int known = walk->seen.count;
    return lookup_number(&walk->seen, key) < known;
}

/* nvbench's FILE-bin/7.bin is read together with FILE. */
static bool is_side_file(const char *path)
{
    char json[PATH_MAX];
    const char *name = basename(path);
    const int length = (int)(name - path) - (int)strlen("-bin/");
    if (length <= 0 || !text_starts(path + length, "-bin/") || fnmatch("[0-9]*.bin", name, 0) != 0)
        return false;
    TEXT_SET(json, "%.*s", length, path);
    return access(json, F_OK) == 0;
}

static enum status read_file(struct walk *walk, const char *path, const struct stat *info)
{
    if (S_ISREG(info->st_mode) && file_is_same(path, walk->output))
        return check_replaceable(path, info);
    if (is_side_file(path))
        return STATUS_OK;
    if (seen_before(walk, info)) {
        import_pass_over(walk->import, path, "it was given twice, and counts once");
        return STATUS_OK;
    }
    char *content = NULL;
    size_t length = 0;
    enum status status = file_read_log(path, IMPORT_FILE_LIMIT_BYTES, &content, &length);
    if (status == STATUS_USAGE) {
        import_pass_over(walk->import, path, failure_text());
        return STATUS_OK;
    }
    if (status == STATUS_OK)
        status = import_add(walk->import, path, content, length, info->st_mtime);
    free(content);
    return status;
}

static enum status visit(struct walk *walk, FTS *tree, FTSENT *entry)
{
    const bool named = entry->fts_level == FTS_ROOTLEVEL;
    const char *why = NULL;
    if (entry->fts_info == FTS_DP)
        return STATUS_OK;
    if (entry->fts_info == FTS_D) {
        if (!named && entry->fts_name[0] == '.')
            why = "a hidden folder is read only if it is named";
        else if (seen_before(walk, entry->fts_statp))
            why = "it was given twice, and counts once";
        if (why)
            fts_set(tree, entry, FTS_SKIP);
    } else if (entry->fts_info == FTS_F || (named && entry->fts_info == FTS_DEFAULT)) {
        return read_file(walk, entry->fts_path, entry->fts_statp);
    } else if (entry->fts_info == FTS_DEFAULT) { /* a pipe that nobody writes to would hang */
        why = "it is a pipe or a device";
    } else if (entry->fts_info == FTS_DC) {
        why = "it is a link to a folder above it";
    } else {
        why = strerror(entry->fts_errno ? entry->fts_errno : ENOENT);
        if (named)
            return FAIL(STATUS_USAGE, "cannot read %s: %s", entry->fts_path, why);
    }
    if (why)
        import_pass_over(walk->import, entry->fts_path, why);
    return STATUS_OK;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
    return strverscmp((*a)->fts_name, (*b)->fts_name);
}

static enum status read_tree(struct walk *walk, char *path)
{
    FTS *tree = fts_open((char *[]){path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!tree)
        return FAIL(STATUS_USAGE, "cannot read %s: %s", path, strerror(errno));
    enum status status = STATUS_OK;
    for (FTSENT *entry; status == STATUS_OK && (entry = fts_read(tree));)
        status = visit(walk, tree, entry);
    fts_close(tree);
    return status;
}

enum status inputs_read(char *const *paths, int count, const char *output, struct import *import)
{
    struct walk walk = {.import = import, .output = output};
    enum status status = STATUS_OK;
    for (int i = 0; i < count && status == STATUS_OK; i++)
        status = read_tree(&walk, strcmp(paths[i], "-") == 0 ? "/dev/stdin" : paths[i]);
    lookup_free(&walk.seen);
    return status;
}
