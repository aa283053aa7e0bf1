#pragma once

#include "rank/options/commands.h"

/* Prints its own failure, and gives the exit status. */
enum status accept_main(const struct invocation *invocation);
