/* The processes of a user's command as clients of MPS. One that dies with work on the GPU can hang
 * or corrupt the server and its other clients, so MPS must end that work first. */
#pragma once

#include <stdbool.h>

struct clients {
    const char *pipes; /* of the daemon; NULL without MPS, and then nothing is done */
    bool daemon_hangs;
};

enum reach { ONLY_CHILDREN, ALL_DESCENDANTS };

/* Call it before sending the signal. It ends the GPU work of the clients that the signal will kill.
 * One that handles the signal keeps its GPU, since it may want to save its state. */
void clients_prepare_for(struct clients *clients, int signal_number, enum reach reach);
