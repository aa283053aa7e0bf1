/* What the commands that only read saved reports have in common. They join no MPI job. */
#pragma once

#include "rank/options/commands.h"

/* Runs `body` unless the user asked for help, and says why it failed. Under a launcher only the
 * first rank does anything. */
enum status with_files(const struct invocation *invocation,
                       enum status (*body)(const struct arguments *, int operand_count));

/* As --format says, or else the ending of --output. */
enum format chosen_format(const struct arguments *arguments);
