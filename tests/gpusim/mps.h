/* The client's side of the simulated MPS daemon. A connection carries one line to the daemon and
 * its answer back; a CUDA client then stays connected for as long as it lives. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/un.h>

/* The daemon's socket. False if the path is too long, or if there is no CUDA_MPS_PIPE_DIRECTORY:
 * the simulator never goes near a real daemon's default directory. */
bool mps_address(struct sockaddr_un *address);
/* Returns the connection, or -1 if no daemon is there. */
int mps_ask(const char *line, char *answer, size_t size);
/* Returns a CUDA error code. With no daemon it succeeds unattached, as the driver does. `served`
 * gets the daemon's CUDA_VISIBLE_DEVICES. */
int mps_attach(bool *attached, char *served, size_t size);
