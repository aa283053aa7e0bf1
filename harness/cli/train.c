#include "base/log.h"
#include "cli/commands.h"

static enum status train_main(const struct invocation *invocation)
{
    log_message("%s is not implemented", commands[invocation->command]->name);
    return STATUS_USAGE;
}

const struct command_entry train_command = {"train", "train GPT-2 with data parallelism", NULL, "",
                                            train_main};
