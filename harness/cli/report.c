#include "base/log.h"
#include "cli/commands.h"

static enum status report_main(const struct invocation *invocation)
{
    log_message("%s is not implemented", commands[invocation->command]->name);
    return STATUS_USAGE;
}

const struct command_entry report_command = {"report", "turn reports into HTML and other formats",
                                             "FILE...", "", report_main};
