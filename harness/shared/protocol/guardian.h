/* The guardian owns a node's run directory and private MPS daemon. It lives outside the job's
 * process groups, and cleans up when its socket closes, however the rank ended. */
#pragma once

#include <limits.h>

#include "shared/base/status.h"

#define GUARDIAN_MPS_PIPES_FORMAT "%s/mps"

enum guardian_order {
    GUARDIAN_MAKE_DIRECTORY, /* answers with its path */
    GUARDIAN_ADOPT_FILE,     /* text: a temporary file to remove at the end */
    GUARDIAN_START_MPS,      /* text: the daemon's CUDA_VISIBLE_DEVICES */
    GUARDIAN_STOP_MPS,
    GUARDIAN_STOP_MPS_KEEP_LOGS, /* answers with where they are, or "" */
};

struct guardian_message {
    enum guardian_order order;
    enum status status; /* in an answer; if it is not STATUS_OK, the text says why */
    char text[PATH_MAX];
};

/* Processes of the same user may join through `listener`, unless it is -1; the guardian then stays
 * until the last has left. */
void guardian_serve(int socket, int listener);
