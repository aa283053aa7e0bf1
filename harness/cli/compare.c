#include "base/log.h"
#include "cli/commands.h"

static enum status compare_main(const struct invocation *invocation)
{
    log_message("%s is not implemented", commands[invocation->command]->name);
    return STATUS_USAGE;
}

const struct command_entry compare_command = {"compare",
                                              "say whether a run is slower than its baselines",
                                              "BASELINE... CURRENT", "", compare_main};
