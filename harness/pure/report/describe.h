/* What people call a saved report's results, hardware and figures. */
#pragma once

#include "shared/base/json.h"
#include "shared/base/statistics.h"
#include "shared/base/units.h"

struct description {
    char text[320];
};

/* "matmul tiled 1024", or failing that, the workload. */
const char *result_label(const cJSON *result);
/* What follows the fixed settings in its id, each with ", " before it: ", alone, mps-threads=50".
 */
struct description describe_extras(const cJSON *result);
/* "4 ranks on 1 GPU, 2 streams" and the extras; the same after the mode; and that after the label,
 * which is enough to tell it from every other result. */
struct description describe_ranks(const cJSON *result);
struct description describe_setting(const cJSON *result);
struct description describe_result(const cJSON *result);
/* "8 x NVIDIA H100 80GB HBM3", with " + " between models in order of name; or "the CPU". */
struct description describe_hardware(const cJSON *report);

/* "multi", or "mps 25%" with a thread percentage. */
struct short_text describe_mode(const cJSON *result);
/* "812.5 TFLOP/s" for 812500 GFLOP/s. */
struct short_text describe_rate(double value, const char *unit);
/* "29% slower", "6% faster", "3.9 times as fast". */
struct short_text describe_ratio(double ratio);
/* The same, or "no difference", or "unclear (+42%, within the noise)". */
struct short_text describe_difference(struct difference difference);
