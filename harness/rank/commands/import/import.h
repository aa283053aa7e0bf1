#pragma once

#include "rank/options/commands.h"

enum status import_main(const struct invocation *invocation);
