#include "shared/base/failure.h"

#include "shared/base/text.h"

/* By enum value; ends with NULL. */
static const char *const library_names[] = {"", "cuda", "nccl", "cublas", "nvml", NULL};

/* The codes are those of driver_types.h, nccl.h, cublas_api.h and nvml.h. */
static const struct code_row {
    enum vendor_library library;
    int first, last;
    enum cause cause;
    const char *meaning, *next_step, *next_step_in_container; /* NULL leaves it to the cause */
} codes[] = {
#define CODES(name, from, to) .library = LIBRARY_##name, .first = (from), .last = (to)
#define CODE(name, code) CODES(name, code, code)
    {CODE(CUDA, 2), .cause = CAUSE_OUT_OF_MEMORY},
    {CODE(CUDA, 34), .cause = CAUSE_STUB_LIBRARY},
    {CODE(CUDA, 36), .cause = CAUSE_DRIVER_TOO_OLD,
     .meaning = "the driver lacks a call that this CUDA runtime makes"},
    {CODE(CUDA, 46), .cause = CAUSE_GPU_BUSY},
    {CODE(CUDA, 98), .cause = CAUSE_NO_KERNEL_IMAGE},
    {CODE(CUDA, 209), .cause = CAUSE_NO_KERNEL_IMAGE},
    {CODE(CUDA, 214), .cause = CAUSE_ECC},
    {CODE(CUDA, 220), .cause = CAUSE_NVLINK},
    {CODES(CUDA, 221, 223), .cause = CAUSE_PTX},
    {CODE(CUDA, 226), .cause = CAUSE_CONTAINED_FAULT},
    {CODE(CUDA, 802), .cause = CAUSE_FABRIC_MANAGER},
    {CODE(CUDA, 803), .cause = CAUSE_DRIVER_MISMATCH},
    {CODE(CUDA, 804), .cause = CAUSE_FORWARD_COMPATIBILITY},
    {CODES(CUDA, 805, 806), .cause = CAUSE_MPS,
     .meaning = "the MPS daemon or server cannot be reached",
     .next_step_in_container =
         "to use the host's daemon, run the container as the daemon's user, with --ipc=host and "
         "$CUDA_MPS_PIPE_DIRECTORY (default /tmp/nvidia-mps) mounted; to run without MPS: export "
         "CUDA_MPS_PIPE_DIRECTORY=/nonexistent"},
    {CODE(CUDA, 807), .cause = CAUSE_MPS,
     .meaning = "the MPS server is not ready; after a fault it waits for its clients to exit",
     .next_step = "echo ps | nvidia-cuda-mps-control  lists the clients to end"},
    {CODES(CUDA, 808, 809), .cause = CAUSE_MPS,
     .meaning = "the MPS server has no room for another client",
     .next_step = "run fewer clients, or: export CUDA_DEVICE_MAX_CONNECTIONS=1"},
    {CODE(CUDA, 810), .cause = CAUSE_MPS, .meaning = "the MPS server ended this client",
     .next_step_in_container =
         "read the daemon's logs where it runs, which may be the host; then restart the container"},
    {CODE(CUDA, 811), .cause = CAUSE_MPS, .meaning = "MPS does not run kernels that launch kernels",
     .next_step = "run without MPS: export CUDA_MPS_PIPE_DIRECTORY=/nonexistent"},
    {CODE(NCCL, 2), .cause = CAUSE_NCCL_SETUP},
    {CODES(NCCL, 4, 5), .cause = CAUSE_NCCL_SETUP},
    {CODE(CUBLAS, 3), .cause = CAUSE_OUT_OF_MEMORY},
    {CODE(CUBLAS, 8), .cause = CAUSE_NO_KERNEL_IMAGE,
     .meaning = "this build asks cuBLAS for a feature that the GPU does not have"},
    {CODE(NVML, 4), .cause = CAUSE_PERMISSIONS},
    {CODE(NVML, 8), .cause = CAUSE_POWER_CABLE},
    {CODE(NVML, 15), .cause = CAUSE_OFF_THE_BUS},
    {CODE(NVML, 16), .cause = CAUSE_NEEDS_RESET},
    {CODE(NVML, 17), .cause = CAUSE_CGROUP},
    {CODE(NVML, 18), .cause = CAUSE_DRIVER_MISMATCH},
};

/* A row of NULLs for a code that has none. */
static struct code_row find_code(enum vendor_library library, int code)
{
    for (int i = 0; i < COUNT_OF(codes); i++)
        if (codes[i].library == library && code >= codes[i].first && code <= codes[i].last)
            return codes[i];
    return (struct code_row){0};
}

struct failure failure_of_code(enum vendor_library library, int code)
{
    static const enum cause otherwise[] = {[LIBRARY_CUDA] = CAUSE_CUDA_ERROR,
                                           [LIBRARY_NCCL] = CAUSE_NCCL_ERROR,
                                           [LIBRARY_CUBLAS] = CAUSE_CUBLAS_ERROR,
                                           [LIBRARY_NVML] = CAUSE_CUDA_ERROR};
    const enum cause known = find_code(library, code).cause;
    return (struct failure){
        .cause = known ? known : otherwise[library], .library = library, .code = code};
}

struct advice failure_advice(struct failure failure, bool in_container)
{
    const struct cause_row *cause = &causes[failure.cause];
    const struct code_row code = find_code(failure.library, failure.code);
    struct advice advice = {.meaning = code.meaning ? code.meaning : cause->meaning,
                            .next_step = code.next_step ? code.next_step : cause->next_step};
    if (!in_container)
        return advice;
    if (code.next_step_in_container)
        advice.next_step = code.next_step_in_container;
    else if (cause->next_step_in_container)
        advice.next_step = cause->next_step_in_container;
    else
        advice.on_host = cause->on_host;
    return advice;
}

void failure_write(cJSON *object, struct failure failure)
{
    json_add_text(object, "cause", causes[failure.cause].name);
    if (failure.library == LIBRARY_NONE)
        return;
    json_add_text(object, "library", library_names[failure.library]);
    json_add_count(object, "code", failure.code);
}

struct failure failure_read(const cJSON *object)
{
    const int library = text_index(library_names, json_text(object, "library"));
    return (struct failure){.cause = cause_named(json_text(object, "cause")),
                            .library = library < 0 ? LIBRARY_NONE : (enum vendor_library)library,
                            .code = json_int(object, "code")};
}
