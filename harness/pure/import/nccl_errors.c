#include "pure/import/nccl_errors.h"

#include <string.h>

#include "shared/base/text.h"

enum { NCCL_REMOTE_ERROR = 6 };

struct error_words {
    const char *start;
    int code;
};

/* How ncclGetErrorString and cudaGetErrorString begin. Each list ends with NULL. */
static const struct error_words nccl_errors[] = {
    {"unhandled cuda error", 1},
    {"unhandled system error", 2},
    {"internal error", 3},
    {"invalid argument", 4},
    {"invalid usage", 5},
    {"remote process exited", NCCL_REMOTE_ERROR},
    {"NCCL operation in progress", 7},
    {0},
};

static const struct error_words cuda_errors[] = {
    {"invalid argument", 1},
    {"out of memory", 2},
    {"initialization error", 3},
    {"driver shutting down", 4},
    {"CUDA driver is a stub library", 34},
    {"CUDA driver version is insufficient", 35},
    {"API call is not supported in the installed CUDA driver", 36},
    {"CUDA-capable device(s) is/are busy or unavailable", 46},
    {"all CUDA-capable devices are busy or unavailable", 46},
    {"invalid device function", 98},
    {"no CUDA-capable device is detected", 100},
    {"invalid device ordinal", 101},
    {"no kernel image is available", 209},
    {"uncorrectable ECC error", 214},
    {"peer access is not supported", 217},
    {"uncorrectable NVLink error", 220},
    {"PTX JIT compiler library not found", 221},
    {"the provided PTX was compiled with an unsupported toolchain", 222},
    {"PTX JIT compilation was disabled", 223},
    {"Invalid access of peer GPU memory over nvlink", 226},
    {"OS call failed", 304},
    {"named symbol not found", 500},
    {"an illegal memory access", 700},
    {"the launch timed out", 702},
    {"an illegal instruction", 715},
    {"misaligned address", 716},
    {"unspecified launch failure", 719},
    {"operation not permitted", 800},
    {"operation not supported", 801},
    {"system not yet initialized", 802},
    {"system has unsupported display driver", 803},
    {"forward compatibility was attempted", 804},
    {"MPS client failed to connect", 805},
    {"unknown error", 999},
    {0},
};

/* The error's own words stand in single quotes. */
static struct failure failure_in(const char *line, enum vendor_library library)
{
    const char *quote = strchr(line, '\'');
    const struct error_words *known = library == LIBRARY_CUDA ? cuda_errors : nccl_errors;
    for (; quote && known->start; known++)
        if (text_starts(quote + 1, known->start))
            return failure_of_code(library, known->code);
    return (struct failure){.cause = library == LIBRARY_CUDA ? CAUSE_CUDA_ERROR : CAUSE_NCCL_ERROR};
}

static struct trouble trouble_of(enum trouble_kind kind, struct failure failure, const char *words)
{
    struct trouble trouble = {.kind = kind, .failure = failure};
    TEXT_SET(trouble.words, "%s", words);
    text_trim(trouble.words);
    return trouble;
}

/* "HOST: Test NCCL failure common.cu:1279 '...'", and the like. `words` is at "Test". */
static struct trouble own_trouble(const char *words)
{
    if (text_starts(words, "Test CUDA failure"))
        return trouble_of(TROUBLE_CUDA, failure_in(words, LIBRARY_CUDA), words);
    if (text_starts(words, "Test HIP failure"))
        return trouble_of(TROUBLE_CUDA, (struct failure){.cause = CAUSE_CUDA_ERROR}, words);
    if (text_starts(words, "Test NCCL failure")) {
        const struct failure failure = failure_in(words, LIBRARY_NCCL);
        return trouble_of(failure.code == NCCL_REMOTE_ERROR ? TROUBLE_REMOTE : TROUBLE_NCCL,
                          failure, words);
    }
    if (text_starts(words, "Test timeout"))
        return trouble_of(TROUBLE_TIMEOUT, (struct failure){.cause = CAUSE_HANG}, words);
    if (text_starts(words, "Test failure"))
        return trouble_of(TROUBLE_TRACE, (struct failure){.cause = CAUSE_CRASH}, words);
    return (struct trouble){0};
}

static struct trouble launcher_trouble(const char *line)
{
    static const struct {
        const char *words;
        enum trouble_kind kind;
    } signs[] = {
        {"Segmentation fault", TROUBLE_CRASH},
        {"Bus error", TROUBLE_CRASH},
        {"Aborted", TROUBLE_CRASH},
        {"Invalid number of GPUs", TROUBLE_CRASH},
        {"CANCELLED AT", TROUBLE_KILLED},
        {"Killed", TROUBLE_KILLED},
        {"Terminated", TROUBLE_KILLED},
    };
    for (int i = 0; i < COUNT_OF(signs); i++) {
        const char *at = strstr(line, signs[i].words);
        const enum cause cause = signs[i].kind == TROUBLE_CRASH ? CAUSE_CRASH : CAUSE_CUT_SHORT;
        if (at)
            return trouble_of(signs[i].kind, (struct failure){.cause = cause}, at);
    }
    return (struct trouble){0};
}

struct trouble_line trouble_in(const char *line)
{
    const char *colon = strstr(line, ": Test ");
    if (!colon)
        return (struct trouble_line){.trouble = launcher_trouble(line)};
    struct trouble_line found = {.trouble = own_trouble(colon + 2), .host_end = colon};
    const char *pid = strstr(line, " pid ");
    if (found.trouble.kind == TROUBLE_TRACE && pid && pid < colon)
        found.host_end = pid;
    return found;
}

struct trouble trouble_in_warning(const char *warning)
{
    if (!text_starts(warning, "Cuda failure"))
        return (struct trouble){0};
    return trouble_of(TROUBLE_CUDA, failure_in(warning, LIBRARY_CUDA), warning);
}

void trouble_record(struct nccl_run *run, const struct trouble *trouble, int host)
{
    if (trouble->kind > run->trouble.kind)
        run->trouble = *trouble;
    if (host < 0)
        return;
    run->hosts[host].named_in_error = true;
    if (trouble->kind == TROUBLE_CUDA && !run->hosts[host].cuda.cause)
        run->hosts[host].cuda = trouble->failure;
}
