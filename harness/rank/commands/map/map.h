#pragma once

#include "rank/options/commands.h"

/* Prints its own failure, and gives the exit status. */
enum status map_main(const struct invocation *invocation);
