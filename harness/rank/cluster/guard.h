/* A rank's connection to its node's guardian: the helper process that owns the run's temporary
 * directory and MPS daemon, and removes them however the rank ends. Nothing here is collective. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "shared/protocol/guardian.h"

struct guard {
    pid_t pid; /* 0 on all but the rank that started it */
    bool connected;
    int socket;
    char directory[128];
};

enum status guard_start(struct guard *guard);
/* For ranks that run without MPI: all that give the same name share one guardian. */
enum status guard_share(struct guard *guard, const char *name);
/* `answer` may be NULL. */
enum status guard_order(const struct guard *guard, enum guardian_order order, const char *text,
                        char *answer, size_t size);
/* Returns when the guardian has cleaned up, unless others still share it. */
void guard_stop(struct guard *guard);
