/* What the pages about accept's verdict say alike. Every tree may be any tree. */
#pragma once

#include "pure/render/document.h"
#include "pure/report/describe.h"
#include "shared/base/status.h"

enum { COVERAGE_TEXT_MAX = 1024 };

/* "FAIL: of 8 nodes, 7 passed and 1 failed." */
struct description verdict_headline(const cJSON *acceptance);
/* Of the acceptance or of one node: "Tested on ...", or "" if it has no date. */
struct description verdict_dates(const cJSON *judged);
/* The tools whose logs it rests on, or "". */
struct description verdict_origins(const cJSON *acceptance);
/* A warning if the verdict is better than the one that is saved in its reports, or "". */
struct saved_warning {
    char text[1024];
};
struct saved_warning verdict_saved_warning(const cJSON *acceptance);
/* Adds the facts that say how it was reached: its labels, criteria and origins. */
void add_verdict_terms(struct document *d, const cJSON *acceptance);
/* "2026-01-31 02:00 UTC". A text that is no date stays as it is. */
struct short_text date_for_people(const char *date);
/* From an object's "since" to its "when", or only the latter. */
struct description dates_for_people(const cJSON *object);
/* "8 x NVIDIA H200", or "no GPU known". */
struct description node_hardware(const cJSON *node);
/* What is to follow that, or "". */
const char *hardware_caveat(const cJSON *acceptance);
/* Sets of tests that the node did not come through: those that ran on only some of its GPUs or
 * ended in a fault, and those that never began. */
unsigned tests_not_completed(const cJSON *node);
unsigned tests_not_begun(const cJSON *node);
/* What the node's verdict rests on, and what it leaves open. */
void node_coverage(const cJSON *node, char out[COVERAGE_TEXT_MAX]);
/* Failed, untested and passed nodes, each in the order of "named". Ends with NULL; the caller frees
 * the array. */
const cJSON **nodes_worst_first(const cJSON *acceptance);

/* "GPU 0000:1a:00.0 (GPU-...)", "rank 3", or "". */
struct description problem_device(const cJSON *problem);
/* The same with the GPU's serial, or "port mlx5_0:1". */
struct description problem_part(const cJSON *problem);
/* Its text, for where problem_device has just named the GPU: doctor's findings name it too. */
struct problem_text {
    char text[2 * FAILURE_TEXT_MAX];
};
struct problem_text problem_text_after_device(const cJSON *problem);
/* "memory: it is slower than comparable GPUs or nodes (slow)". */
struct description problem_name(const cJSON *problem);
/* "FAIL", "UNTESTED" or "warning". */
const char *problem_verdict(const cJSON *problem);
/* Of an item of "cleared": "the GPU was replaced, and the run of ... no longer showed it". */
struct description how_cleared(const cJSON *fault);

/* A problem at its newest. One that lasts is found again in each run, with other figures. */
struct recurring {
    const cJSON *problem;
    const char *since;
};
/* Of a list of problems, worst grade first. Ends with one without a problem; the caller frees the
 * array. */
struct recurring *problems_once_each(const cJSON *problems);
struct description recurring_dates(const struct recurring *recurring);

/* "a, b, c and 12 more", with at most that many names. The caller frees it. */
char *names_in_brief(const struct words *names, int most);
