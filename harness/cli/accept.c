#include "base/log.h"
#include "cli/commands.h"

static enum status accept_main(const struct invocation *invocation)
{
    log_message("%s is not implemented", commands[invocation->command]->name);
    return STATUS_USAGE;
}

const struct command_entry accept_command = {"accept", "test a cluster, and pass or fail each node",
                                             "[REPORT...]", "", accept_main};
