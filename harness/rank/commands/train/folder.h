/* The checkpoint folder as rank 0 holds it during a run. */
#pragma once

#include <stdbool.h>

#include "shared/base/status.h"

/* Both lock it against other runs, and show that it can be written. The first comes before the
 * checkpoint is read; the second makes the folder, so it comes after all that can be refused. */
enum status folder_take_to_resume(const char *path, int *lock_fd);
enum status folder_take_new(const char *path, int *lock_fd);
/* Before each save. If the path no longer leads to the locked folder, takes it as a new one. */
enum status folder_keep(const char *path, int *lock_fd);
/* True if a run could resume from it at that step. */
bool folder_holds_step(const char *path, int step);
