#include "rank/commands/run/program.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pure/judge/program/recommend.h"
#include "rank/plan/program.h"
#include "shared/base/files.h"
#include "shared/base/log.h"
#include "shared/base/streams.h"
#include "shared/base/text.h"
#include "shared/machine/launcher.h"

/* --time for a program, whose runs are long and uneven; and with --against, where it is a limit. */
#define PROGRAM_SECONDS "3"
#define AGAINST_SECONDS "50"

static enum status refuse_without_command(const struct arguments *arguments)
{
    static const char *const names[] = {"against", "metric", "unit", "lower-is-better", "name"};
    for (int i = 0; i < COUNT_OF(names); i++)
        if (arguments_given(arguments, names[i]))
            return FAIL(STATUS_USAGE,
                        "--%s is about your own program: name it, as in gpubench [options] -- "
                        "COMMAND...",
                        names[i]);
    if (arguments->options_ended)
        log_message("warning: no command follows --, so gpubench's own workloads are measured");
    return STATUS_OK;
}

/* Taken the wrong way round, a slow-down would pass as a gain. */
static enum status check_direction(const struct program_options *program)
{
    static const char *const times[] = {"s",  "sec", "secs", "seconds", "ms",  "msec", "us",
                                        "µs", "μs",  "usec", "ns",      "min", NULL};
    char top[PROGRAM_UNIT_MAX];
    TEXT_SET(top, "%s", program->unit);
    char *bottom = top;
    strsep(&bottom, "/");
    const bool is_time = text_index(times, text_trim(top)) >= 0;
    if (is_time && !program->lower_is_better)
        return FAIL(STATUS_USAGE, "--unit %s is a time: add --lower-is-better", program->unit);
    if (!is_time && bottom && text_index(times, text_trim(bottom)) >= 0 && program->lower_is_better)
        return FAIL(STATUS_USAGE, "--unit %s is a rate: leave --lower-is-better out",
                    program->unit);
    return STATUS_OK;
}

static enum status check_against(const struct options *o)
{
    struct stat info;
    if (o->compare.baseline[0])
        return FAIL(STATUS_USAGE, "--against measures its own baseline; leave --baseline out");
    if (stat(o->program.against, &info) != 0)
        return FAIL(STATUS_USAGE, "--against %s: %s", o->program.against, strerror(errno));
    if (!S_ISDIR(info.st_mode))
        return FAIL(STATUS_USAGE,
                    "--against %s is not a folder; to compare with a report, use --baseline",
                    o->program.against);
    return STATUS_OK;
}

/* The file's name, cut to fit. */
static enum status suggest_name(struct arguments *arguments)
{
    char name[PROGRAM_NAME_MAX];
    TEXT_SET(name, "%s", basename(arguments->rest[0]));
    text_make_one_line(name);
    return arguments_suggest(arguments, "name", *name ? name : "program");
}

enum status program_complete_options(struct arguments *arguments)
{
    struct options *o = &arguments->options;
    const bool against = o->program.against[0];
    if (!*arguments->rest)
        return refuse_without_command(arguments);
    if (o->workloads.count || plan_has_groups(o))
        return FAIL(STATUS_USAGE, "--workloads, --pairs and --groups choose gpubench's own work; "
                                  "leave them out, or the command after --");
    if (!o->program.metric[0] && (o->program.unit[0] || o->program.lower_is_better))
        return FAIL(STATUS_USAGE,
                    "--unit and --lower-is-better describe a figure that the program prints: add "
                    "--metric REGEX");
    TRY(check_direction(&o->program));
    if (against)
        TRY(check_against(o));
    TRY(program_set_command(&o->program, arguments->rest));
    TRY(suggest_name(arguments));
    if (against && !o->ranks.count && !launcher_detect().name)
        TRY(arguments_suggest(arguments, "np", "1"));
    return arguments_suggest(arguments, "time", against ? AGAINST_SECONDS : PROGRAM_SECONDS);
}

/* True if the path leads to one file from both folders, and that is in the current one. */
static bool is_ours_on_both_sides(const char *path, const char *against)
{
    char here[PATH_MAX], real[PATH_MAX], from_there[2 * PATH_MAX];
    TEXT_SET(from_there, "%s/%s", *path == '/' ? "" : against, path);
    return realpath(".", here) && TEXT_ADD(here, "/") && realpath(path, real) &&
           text_starts(real, here) && file_is_same(path, from_there);
}

/* A gate that runs the same code on both sides can never fail. */
static void warn_of_same_code(struct runner *runner)
{
    const struct program_options *program = &runner->plan.options->program;
    char found[PATH_MAX], text[FAILURE_TEXT_MAX] = "";
    struct words command = program_command(program);
    for (int i = command.count; i-- > 0;) {
        const char *path = command.items[i];
        if (i == 0 && !strchr(path, '/') && program_on_path(path, found, sizeof found))
            path = found;
        if (is_ours_on_both_sides(path, program->against))
            TEXT_SET(text,
                     "both sides of --against use %s, from the current folder; if it is the code "
                     "to be compared, give a relative path that stays inside the folder",
                     path);
    }
    if (file_is_same(".", program->against))
        TEXT_SET(text, "--against names the current folder, so both sides run the same code");
    if (*text)
        setup_warn(&runner->start->setup, text);
    words_free(&command);
}

static void add_recommendation(struct runner *runner, cJSON *report, bool finished)
{
    (void)runner;
    cJSON *recommendation = finished ? recommend(report) : NULL;
    if (recommendation)
        cJSON_AddItemToObject(report, "recommendation", recommendation);
}

static void save_progress(void *runner)
{
    runner_save_progress(runner);
}

static void measure(void *program)
{
    program_measure(program);
}

/* A mistake in the command or in --metric has been explained, and tables would only bury that. */
static void print_nothing(struct runner *runner, const cJSON *report)
{
    (void)runner, (void)report;
}

void program_run(struct runner *runner, struct gate *gate, struct environment *environment)
{
    const struct options *options = runner->plan.options;
    struct program program = {.session = &runner->session,
                              .environment = environment,
                              .changed = save_progress,
                              .context = runner};
    launcher_leave_job(environment);
    environment_set(environment, STREAMS_OFFER_VARIABLE, NULL);
    if (options->program.against[0]) {
        if (runner->start->cluster.rank == 0)
            warn_of_same_code(runner);
        program_measure_pairs(&program);
    } else if (options->compare.baseline[0]) {
        program_measure(&program);
        gate_confirm(gate, runner, measure, &program);
    } else {
        runner->annotate = add_recommendation;
        if (program_is_searched(options))
            program_search(&program, &runner->plan);
        program_measure(&program);
    }
    if (record_status(&runner->record) == STATUS_USAGE)
        runner->print = print_nothing;
}
