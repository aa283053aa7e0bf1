/* A failure as data: its cause, and the library's own code for it. It travels beside the message,
 * from the lane to the report, so that nothing has to read the message. */
#pragma once

#include "shared/base/causes.h"
#include "shared/base/json.h"

enum vendor_library { LIBRARY_NONE, LIBRARY_CUDA, LIBRARY_NCCL, LIBRARY_CUBLAS, LIBRARY_NVML };

struct failure {
    enum cause cause;
    enum vendor_library library;
    int code; /* the library's */
};

/* With the cause that the code stands for. */
struct failure failure_of_code(enum vendor_library library, int code);

struct advice {
    const char *meaning, *next_step;
    bool on_host; /* we are in a container, and the step has to be taken outside it */
};

/* From the table of causes, or where the code says more than its cause, from the code. */
struct advice failure_advice(struct failure failure, bool in_container);
#define ON_HOST_PREFIX "on the host, not in this container: "

/* Adds "cause", and if a library gave it, "library" and "code". */
void failure_write(cJSON *object, struct failure failure);
struct failure failure_read(const cJSON *object);

/* The calling thread's latest failure, beside failure_text(). failure_set() clears it, so it is
 * attached after that. failure_prefix() keeps it. */
void failure_attach(struct failure failure);
struct failure failure_attached(void);
