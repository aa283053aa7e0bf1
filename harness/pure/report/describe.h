/* Words for a report's results, hardware and figures. */
#pragma once

#include "shared/base/json.h"
#include "shared/base/statistics.h"
#include "shared/base/units.h"

struct row;
struct view;

struct description {
    char text[320];
};

/* The optional settings in its id, each with ", " before it: ", alone, mps-threads=50". */
struct description describe_extras(const struct row *row);
/* "4 ranks on 1 GPU, 2 streams", and the extras. */
struct description describe_ranks(const struct row *row);
/* The mode, and then the ranks. */
struct description describe_setting(const struct row *row);
/* The label, and then the setting: enough to tell it from every other result. */
struct description describe_result(const struct row *row);
/* "multi", or "mps 25%" with a thread percentage. */
struct short_text describe_mode(const struct row *row);
/* "4 GPUs", "16 GPUs in 2 nodes", "2 GPUs with 4 ranks". */
struct description describe_devices(const struct view *view, const struct row *row);
/* "8 x NVIDIA H100 80GB HBM3", with " + " between models in order of name; or "the CPU". */
struct description describe_hardware(const struct view *view);
/* "Imported from nccl-tests: 539 runs in 272 files."; or "" for a run of our own. */
struct description describe_origin(const struct view *view);
/* "measured and validated"; but nothing checks what a user's program computes, and imported results
 * are validated only if their tool did that. */
const char *describe_measured(const struct view *view);
/* "5.5458", or "NaN or infinite", which a report has as null. */
struct short_text describe_loss(double loss);
/* "5.5458 at step 1, 2.4100 at step 300", from a report's "training"; "" if it took no step. */
struct description describe_losses(const cJSON *training);

/* In the unit that suits its size: "812.5 TFLOP/s" for 812500 GFLOP/s. For sentences. */
struct short_text describe_rate(double value, const char *unit);
/* In the given unit, which may be "": "812500 GFLOP/s", "0.812". For figures to be compared. */
struct short_text describe_figure(double value, const char *unit);
/* "29% slower", "6% faster", "3.9 times as fast". */
struct short_text describe_ratio(double ratio);
/* The same, or "no difference", or "unclear (+42%, within the noise)". */
struct short_text describe_difference(struct difference difference);
