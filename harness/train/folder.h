/* The checkpoint folder as rank 0 holds it during a run. */
#pragma once

#include "plan/options.h"

/* Makes it if need be, shows that it can be written, and locks it against other runs. */
enum status folder_take(const struct options *options, int *lock_fd);
