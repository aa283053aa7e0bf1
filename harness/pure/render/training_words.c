#include "pure/render/training_words.h"

#include <math.h>
#include <stdlib.h>

#include "pure/report/differences.h"
#include "pure/report/training.h"
#include "shared/base/text.h"

enum { LEAST_SAMPLES = 3 }; /* to see the noise */

static void add_model(const cJSON *training, struct conclusions *out)
{
    if (*json_text(training, "model_name"))
        conclusions_add(out, "Model", "%s (%s).", json_text(training, "model_name"),
                        json_text(json_member(training, "model"), "name"));
}

static void add_files(const cJSON *training, struct conclusions *out)
{
    const cJSON *file = NULL;
    cJSON_ArrayForEach (file, json_member(training, "files"))
        conclusions_add(out, json_is(file, "use", "eval") ? "Evaluation data" : "Training data",
                        "%s, read as %s: %.0f tokens from %.0f bytes.", json_text(file, "path"),
                        json_text(file, "read_as"), json_number(file, "tokens"),
                        json_number(file, "bytes"));
}

static struct description describe_point(struct loss_point point)
{
    struct description out;
    TEXT_SET(out.text, "%s at step %lld", describe_loss(point.loss).text, point.step);
    return out;
}

/* The first and the last, and the lowest if it lies between them. */
static void add_evaluations(const cJSON *training, struct conclusions *out)
{
    const struct loss_curve curve = training_evaluations(training);
    if (curve.count > 1) {
        const struct loss_point *last = &curve.points[curve.count - 1], *lowest = curve.points;
        for (const struct loss_point *point = curve.points; point <= last; point++)
            if (point->loss <= lowest->loss || isnan(lowest->loss))
                lowest = point;
        char text[SENTENCE_MAX];
        TEXT_SET(text, "%d, from %s to %s.", curve.count, describe_point(*curve.points).text,
                 describe_point(*last).text);
        if (lowest != last)
            TEXT_ADD(text, " The lowest was %s.", describe_point(*lowest).text);
        conclusions_add(out, "Evaluations", "%s", text);
    }
    free(curve.points);
    if (!isnan(json_number(training, "eval_loss")))
        conclusions_add(out, "Evaluation loss", "%#.5g over %.0f tokens.",
                        json_number(training, "eval_loss"), json_number(training, "eval_tokens"));
}

/* Batches differ, so only a loss that ends far above its start counts. */
static void add_divergence(const cJSON *training, struct conclusions *out)
{
    const struct loss_curve curves[] = {training_losses(training), training_evaluations(training)};
    bool rose = false;
    for (int i = 0; i < COUNT_OF(curves); i++) {
        const struct loss_point *points = curves[i].points;
        rose |= curves[i].count > 1 && points[curves[i].count - 1].loss > 2 * points[0].loss + 1;
        free(curves[i].points);
    }
    if (!rose)
        return;
    TEXT_SET(out->headline, "the run finished, but its loss more than doubled");
    conclusions_add(out, "Warning",
                    "The loss more than doubled, so the model has become worse. Try a lower "
                    "--learning-rate, or fewer --steps.");
}

struct conclusions training_summary(const cJSON *training)
{
    struct conclusions out = {0};
    const struct description losses = describe_losses(training);
    add_model(training, &out);
    add_files(training, &out);
    if (*losses.text)
        conclusions_add(&out, "Loss", "%s.", losses.text);
    add_evaluations(training, &out);
    add_divergence(training, &out);
    for (int i = 0; i < out.count; i++) /* a live report's paths have not been cleaned */
        text_make_one_line(out.items[i].text);
    return out;
}

void training_sample(const cJSON *training, struct document *d)
{
    const char *prompt = json_text(training, "sample_prompt");
    if (!cJSON_IsString(json_member(training, "sample")))
        return;
    if (d->format != FORMAT_TEXT)
        document_heading(d, "What does the model write?");
    if (*prompt)
        document_verbatim(d, "Prompt", prompt);
    document_verbatim(d, "Continuation", json_text(training, "sample"));
}

const char *straggler_doubt(const struct row *row)
{
    const double ratio = json_number(json_member(row->json, "straggler"), "ratio");
    if (row->ranks > row->devices)
        return "sharing";
    if (json_int(row->json, "gpus") == 0) /* as in accept, which only warns of slow cores */
        return "other work on its cores";
    if (row->sample_count < LEAST_SAMPLES)
        return "chance in so short a run";
    const double variation = row_variation(row);
    return variation <= LARGEST_QUIET_NOISE && ratio > 1 + variation ? NULL : "noise";
}

struct description describe_straggler(const struct row *row)
{
    const cJSON *straggler = json_member(row->json, "straggler");
    const char *pci = json_text(straggler, "pci");
    struct description out = {""};
    if (!cJSON_IsObject(straggler))
        return out;
    TEXT_SET(out.text, "rank %d on %s%s%s computes %.2fx as long as the others",
             json_int(straggler, "rank"), json_text(straggler, "host"), *pci ? ", GPU " : "", pci,
             json_number(straggler, "ratio"));
    const char *doubt = straggler_doubt(row);
    if (doubt)
        TEXT_ADD(out.text, ", but %s can cause that", doubt);
    return out;
}

struct description describe_straggler_fully(const struct row *row)
{
    struct description out;
    TEXT_SET(out.text, "There %s a straggler: %s.", straggler_doubt(row) ? "may be" : "is",
             describe_straggler(row).text);
    return out;
}

int step_decimals(double step_seconds)
{
    if (step_seconds >= 0.1)
        return 1;
    return step_seconds >= 0.001 ? 2 : 3;
}

struct short_text describe_milliseconds(double seconds, double step_seconds)
{
    const int decimals = step_decimals(step_seconds);
    const double scale = pow(10, decimals);
    struct short_text out; /* adding 0 turns -0 into 0 */
    TEXT_SET(out.text, "%.*f", decimals, round(1e3 * seconds * scale) / scale + 0.0);
    return out;
}
