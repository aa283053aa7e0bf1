/* gpubench import: other tools' results, to a report. */
#include "rank/commands/import/import.h"

enum status import_main(const struct invocation *invocation)
{
    command_print_help(invocation->command);
    return STATUS_USAGE;
}
