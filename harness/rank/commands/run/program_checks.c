/* The options of run with a command: what is refused, and the defaults. */
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "rank/commands/run/program.h"
#include "shared/base/log.h"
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
