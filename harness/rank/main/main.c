#include <string.h>

#include "rank/commands/accept/accept.h"
#include "rank/commands/compare/compare.h"
#include "rank/commands/doctor/doctor.h"
#include "rank/commands/exec/exec.h"
#include "rank/commands/import/import.h"
#include "rank/commands/map/map.h"
#include "rank/commands/nccl_tests/dropin.h"
#include "rank/commands/nccl_tests/flags.h"
#include "rank/commands/report/report.h"
#include "rank/commands/run/run.h"
#include "rank/commands/train/train.h"
#include "rank/options/commands.h"
#include "shared/base/log.h"
#include "shared/base/streams.h"
#include "shared/base/text.h"
#include "shared/machine/launcher.h"

static enum status (*const mains[COMMAND_COUNT])(const struct invocation *) = {
    [COMMAND_RUN] = run_main,       [COMMAND_MAP] = map_main,
    [COMMAND_EXEC] = exec_main,     [COMMAND_DOCTOR] = doctor_main,
    [COMMAND_TRAIN] = train_main,   [COMMAND_COMPARE] = compare_main,
    [COMMAND_ACCEPT] = accept_main, [COMMAND_REPORT] = report_main,
    [COMMAND_IMPORT] = import_main,
};

static enum status dispatch(char **argv)
{
    const char *names[COMMAND_COUNT + 1] = {0}, *first = argv[1] ? argv[1] : "-";
    const bool speaks = launcher_detect().rank <= 0;
    for (int i = 0; i < COMMAND_COUNT; i++)
        names[i] = commands[i].name;

    if (strcmp(first, "--version") == 0 || strcmp(first, "help") == 0) {
        if (speaks && first[0] == '-')
            puts("gpubench " GPUBENCH_VERSION);
        else if (speaks)
            command_print_help(COMMAND_RUN);
        return STATUS_OK;
    }
    int named = text_index(names, first);
    if (named < 0 && first[0] != '-') {
        if (speaks)
            log_message(
                "unknown command '%s'%s (see gpubench --help; your own program goes after --)",
                first, text_suggest(names, first, "'", "'").text);
        return speaks ? STATUS_USAGE : STATUS_OK;
    }
    struct invocation invocation = {.command = named < 0 ? COMMAND_RUN : (enum command)named,
                                    .argv = argv,
                                    .words = argv + 1 + (named >= 0)};
    return mains[invocation.command](&invocation);
}

int main(int argc, char **argv)
{
    if (argc < 1)
        return STATUS_USAGE;
    streams_open();
    json_exit_without_memory();

    const int collective = dropin_workload(argv[0]);
    int status = collective >= 0 ? dropin_main(collective, argv) : (int)dispatch(argv);
    if (streams_check() != STATUS_OK) {
        log_message("%s", failure_text());
        if (status == STATUS_OK)
            status = collective >= 0 ? DROPIN_USAGE : STATUS_ENVIRONMENT;
    }
    return status;
}
