#include "pure/report/training.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "shared/base/text.h"

const char *training_model_name(const cJSON *training)
{
    const char *name = json_text(training, "model_name");
    return *name ? name : json_text(json_member(training, "model"), "name");
}

void sample_make_printable(char *text)
{
    for (char *tab = NULL; (tab = strchr(text, '\t')); text = tab + 1) {
        *tab = '\0';
        text_make_printable(text);
        *tab = '\t';
    }
    text_make_printable(text);
}

/* A loss is an f32. Holding an edited report to that range keeps sums and ratios finite. */
static double loss_of(const cJSON *item)
{
    const double loss = cJSON_GetNumberValue(item);
    if (fabs(loss) < FLT_MIN)
        return 0;
    return fabs(loss) <= FLT_MAX ? loss : NAN;
}

struct loss_curve training_losses(const cJSON *training)
{
    const cJSON *list = json_member(training, "loss"), *item = NULL;
    struct loss_curve curve = {
        .points = allocate((size_t)cJSON_GetArraySize(list), sizeof *curve.points)};
    long long step = json_int(training, "first_step");
    cJSON_ArrayForEach (item, list)
        curve.points[curve.count++] = (struct loss_point){.step = step++, .loss = loss_of(item)};
    return curve;
}

struct loss_curve training_evaluations(const cJSON *training)
{
    const cJSON *list = json_member(training, "evaluations"), *item = NULL;
    struct loss_curve curve = {
        .points = allocate((size_t)cJSON_GetArraySize(list) + 1, sizeof *curve.points)};
    cJSON_ArrayForEach (item, list)
        curve.points[curve.count++] = (struct loss_point){
            .step = json_int(item, "step"), .loss = loss_of(json_member(item, "loss"))};
    const double final = loss_of(json_member(training, "eval_loss"));
    if (curve.count == 0 && !isnan(final)) {
        const long long taken = cJSON_GetArraySize(json_member(training, "loss"));
        curve.points[curve.count++] = (struct loss_point){
            .step = taken - 1 + json_int(training, "first_step"), .loss = final};
    }
    return curve;
}

struct loss_span loss_span_at(struct loss_curve curve, int first, long long width)
{
    struct loss_span span = {.first_step = curve.points[first].step, .lowest = NAN, .highest = NAN};
    const long long end = (span.first_step + width - 1) / width * width;
    double sum = 0;
    do {
        const struct loss_point point = curve.points[first + span.count++];
        span.last_step = point.step;
        span.lowest = fmin(span.lowest, point.loss);
        span.highest = fmax(span.highest, point.loss);
        if (isnan(point.loss))
            span.missing++;
        else
            sum += point.loss;
    } while (first + span.count < curve.count && curve.points[first + span.count].step <= end);
    span.mean = span.missing < span.count ? sum / (span.count - span.missing) : NAN;
    return span;
}

long long loss_span_width(long long steps, int most)
{
    static const int factors[] = {1, 2, 5};
    for (long long power = 1;; power *= 10)
        for (int i = 0; i < COUNT_OF(factors); i++)
            if (factors[i] * power * most >= steps)
                return factors[i] * power;
}
