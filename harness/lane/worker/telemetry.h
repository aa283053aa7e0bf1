/* NVML's view of a GPU while it is being measured. A thread of its own asks, in the second half of
 * the window and seldom, because a query takes the driver's time. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "shared/machine/nvml.h"
#include "shared/protocol/link.h"

struct monitor {
    nvml_handle gpu; /* NULL if NVML cannot tell */
    double seconds;
    bool running;
    pthread_t thread;
    sem_t stop;
    struct telemetry seen;
};

void monitor_open(struct monitor *monitor, const char *uuid);
/* For a window that should last about that long. */
void monitor_start(struct monitor *monitor, double seconds);
struct telemetry monitor_stop(struct monitor *monitor);
