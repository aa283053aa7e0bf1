#include "rank/launch/paths.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pure/report/report_files.h"
#include "pure/report/saved.h"
#include "shared/base/files.h"
#include "shared/base/output.h"
#include "shared/base/text.h"
#include "shared/gpt2/checkpoint_files.h"

/* A file that the command uses, or a folder in which it uses files. */
struct use {
    const char *source; /* what named it, for messages */
    char *path;
    bool written;
    const char *pattern; /* for a folder: the names that are used in it */
};

struct uses {
    struct use *items;
    int count;
};

/* Pipes and devices are left out, since writing to one replaces nothing. */
static void add(struct uses *uses, const char *source, const char *path, bool written,
                const char *pattern)
{
    if (!*path || file_is_special(path))
        return;
    uses->items = grow_array(uses->items, uses->count, sizeof *uses->items);
    uses->items[uses->count++] = (struct use){
        .source = source, .path = duplicate(path), .written = written, .pattern = pattern};
}

static void add_input(struct uses *uses, const char *source, const char *path)
{
    add(uses, source, path, false, NULL);
}

static void add_output(struct uses *uses, const char *source, const char *path)
{
    if (!output_names_stdout(path))
        add(uses, source, path, true, NULL);
}

static enum status add_report(void *uses, const char *path)
{
    add_input(uses, "a saved report", path);
    return STATUS_OK;
}

static enum status list_inputs(const struct arguments *arguments, struct uses *uses)
{
    const struct options *o = &arguments->options;
    add_input(uses, "--config", o->config);
    add_input(uses, "--topology", o->topology);
    add_input(uses, "--criteria", o->accept.criteria);
    add_input(uses, "--fabric", o->accept.fabric);
    add_input(uses, "--data", o->train.data);
    add_input(uses, "--eval", o->train.eval);
    add(uses, "--init", o->train.init, false, CHECKPOINT_FILES_PATTERN);
    add(uses, "--tokenizer", o->train.tokenizer, false, TOKENIZER_FILES_PATTERN);
    /* A run's report may go into the folder of its baselines, and is then not one of them. */
    if (o->compare.baseline[0])
        TRY(report_walk((char *[]){(char *)o->compare.baseline}, 1, o->output, add_report, uses));
    for (char **operand = arguments->rest; operand && *operand; operand++) {
        if (arguments->command == COMMAND_IMPORT) /* it checks the files of a folder itself */
            add_input(uses, "a file to import", *operand);
        else if (arguments->command == COMMAND_REPORT)
            TRY(report_walk_deep(operand, 1, add_report, uses));
        else if (arguments->command != COMMAND_RUN)
            TRY(report_walk(operand, 1, NULL, add_report, uses));
        else if (access(*operand, F_OK) == 0)
            add_input(uses, "the command", *operand);
    }
    return STATUS_OK;
}

static void list_outputs(const struct options *o, struct uses *uses)
{
    add_output(uses, "-o", o->output);
    add_output(uses, "--failed-nodes", o->accept.failed_nodes);
    add_output(uses, "--write-criteria", o->accept.write_criteria);
    add(uses, "--checkpoint", o->train.checkpoint, true, CHECKPOINT_FILES_PATTERN);
    if (o->accept.node_reports[0]) {
        char path[PATH_MAX];
        add_output(uses, "--node-reports", o->accept.node_reports);
        if (node_report_path(o->accept.node_reports, path))
            add_output(uses, "--node-reports", path);
    }
    /* The shell may have sent these to a file. They may well share one. */
    add(uses, "standard output", "/dev/stdout", true, NULL);
    if (!file_is_same("/dev/stdout", "/dev/stderr"))
        add(uses, "standard error", "/dev/stderr", true, NULL);
}

static bool is_named_in(const struct use *folder, const char *name, const char *path)
{
    char inside[2 * PATH_MAX];
    TEXT_SET(inside, "%s/%s", folder->path, name);
    return fnmatch(folder->pattern, name, FNM_EXTMATCH) == 0 && file_would_be_same(inside, path);
}

/* The folder's files may be links, as they are in Hugging Face's cache. */
static bool is_used_in(const struct use *folder, const char *path)
{
    char target[PATH_MAX];
    file_follow_links(path, target);
    bool used = is_named_in(folder, basename(target), path);
    DIR *listing = opendir(folder->path);
    for (const struct dirent *entry; listing && !used && (entry = readdir(listing));)
        used = is_named_in(folder, entry->d_name, path);
    if (listing)
        closedir(listing);
    return used;
}

static bool overlap(const struct use *a, const struct use *b)
{
    if (a->pattern && b->pattern) /* --checkpoint itself refuses to replace another run's model */
        return false;
    return file_would_be_same(a->path, b->path) || (a->pattern && is_used_in(a, b->path)) ||
           (b->pattern && is_used_in(b, a->path));
}

static enum status refuse(const struct use *output, const struct use *other)
{
    const char *path = other->pattern ? output->path : other->path;
    if (other->written)
        return FAIL(STATUS_USAGE, "%s is named for two outputs, %s and %s; name another file", path,
                    other->source, output->source);
    return FAIL(STATUS_USAGE, "%s would replace %s, which is an input (%s); name another file",
                output->source, path, other->source);
}

enum status paths_check_overlap(const struct arguments *arguments)
{
    struct uses uses = {0};
    enum status status = list_inputs(arguments, &uses);
    const int inputs = uses.count;
    list_outputs(&arguments->options, &uses);
    for (int i = inputs; i < uses.count; i++)
        for (int j = 0; j < i && status == STATUS_OK; j++)
            if (overlap(&uses.items[i], &uses.items[j]))
                status = refuse(&uses.items[i], &uses.items[j]);
    for (int i = 0; i < uses.count; i++)
        free(uses.items[i].path);
    free(uses.items);
    return status;
}

enum status paths_check(const struct arguments *arguments)
{
    const struct options *o = &arguments->options;
    const char *const outputs[] = {o->output, o->accept.failed_nodes, o->accept.write_criteria};
    TRY(paths_check_overlap(arguments));
    for (int i = 0; i < COUNT_OF(outputs); i++) {
        struct output output;
        if (*outputs[i])
            TRY(output_open(&output, outputs[i]));
    }
    return STATUS_OK;
}

bool node_report_path(const char *folder, char path[PATH_MAX])
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    text_make_printable(name);
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '_';
    return text_format(path, PATH_MAX, "%s/%s.json", folder, name);
}
