/* Why GPUs cannot be used: each cause with its evidence and its remedy. Nothing here changes the
 * machine, or loads a driver into this process. */
#pragma once

#include "shared/base/failure.h"
#include "shared/machine/discover.h"

enum severity { SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR };

struct finding {
    enum severity severity;
    char cause[24]; /* a fixed name, for scripts */
    char evidence[640], fix[512];
};

struct findings {
    struct finding *items;
    int count;
};

void findings_add(struct findings *findings, enum severity severity, const char *cause,
                  const char *fix, const char *evidence_format, ...)
    __attribute__((format(printf, 5, 6)));
bool findings_have(const struct findings *findings, const char *cause);
int findings_at_least(const struct findings *findings, enum severity severity);
/* The findings of at least that severity, a paragraph each. */
void findings_describe(const struct findings *findings, enum severity severity, char *out,
                       size_t size);
void findings_free(struct findings *findings);

/* What stands between this process and a list of GPUs. If the probe found none, there is at least
 * one error. */
void diagnose_access(const struct discovery *discovery, struct findings *findings);
/* Only what is wrong with the visible list. */
void diagnose_list(const struct discovery *discovery, struct findings *findings);
/* The state of one GPU, as NVML tells it. */
void diagnose_gpu(const struct installed_gpu *gpu, struct findings *findings);
/* The limits that NCCL runs into. */
void diagnose_limits(struct findings *findings);
/* Runs a kernel on each of the probe's GPUs that is `wanted`, all at once, and notes in `healthy`
 * which got it right. Returns the gravest status. */
enum status diagnose_by_kernel(const struct discovery *discovery, const bool *wanted,
                               double seconds, bool *healthy, struct findings *findings);

/* The CUDA error code in a worker's message, or 0. */
int cuda_code_in(const char *message);
enum { CUDA_SYSTEM_NOT_READY = 802 };
/* The remedy for a CUDA error, here: a container may need another. */
const char *cuda_code_fix(int code);
/* What a CUDA error means. `where` is a GPU's name or ""; `text` is the runtime's own words. */
void diagnose_code(int code, const char *where, const char *text, struct findings *findings);
