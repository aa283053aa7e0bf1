/* Whether a run is slower than its baselines. The answer is JSON, which docs/comparing.md
 * describes; every format is made from that. */
#pragma once

#include "pure/report/compare_options.h"
#include "pure/report/runs.h"

/* Leaves out those that prove nothing: runs that failed or did not finish, and copies of `current`,
 * which may be NULL. A copy that the user named as the only baseline stays. Fails if none is left.
 */
enum status compare_choose_baselines(struct runs *baselines, const cJSON *current,
                                     bool named_alone);
bool report_is_copy(const cJSON *report, const cJSON *current);
bool compare_has_same_hardware(const struct view *baseline, const struct view *current);
/* Refuses baselines that have no measured result, or that are from other hardware. `current` is a
 * report, of which only "backend" and "ranks" are needed. */
enum status compare_check(const struct runs *baselines, const cJSON *current,
                          const struct compare_options *options);

/* For runs that compare_check has passed. `current` needs no view. The caller deletes the answer.
 */
cJSON *compare_runs(const struct runs *baselines, const struct run *current,
                    const struct compare_options *options);

/* Parts of that. The first adds "changes"; the second, "summary", "notes" and "verdict". */
void compare_add_changes(cJSON *answer, const struct runs *baselines, const struct view *current);
void compare_conclude(cJSON *answer, const struct runs *baselines, const struct view *current);

/* A relative change, with its interval: -0.1 is 10% slower. */
struct change {
    double value, low, high;
    double worst_same; /* an interval that reaches down to this is never "the same" */
};

/* Parts that the answer of pairs.h has too. */
cJSON *compare_begin(const char *path, const struct view *current,
                     const struct compare_options *options);
void compare_add_run(cJSON *out, const char *path, const struct view *view);
cJSON *compare_add_result(cJSON *list, const struct row *row, bool has_value);
void compare_set_verdict(cJSON *out, const char *verdict, bool failed, const char *reason);
void compare_judge_change(cJSON *out, struct change interval, double smallest_visible,
                          const struct compare_options *options);
/* Says how small a slow-down could have been seen. False if no rate was compared. */
bool compare_add_sensitivity(cJSON *answer, cJSON *notes);
void compare_add_summary(cJSON *answer, const struct view *current, bool compared);
