/* How close the GPUs come to their limits, and what held their clocks down. */
#include <math.h>

#include "pure/render/conclusions.h"
#include "pure/report/describe.h"
#include "pure/report/gpus.h"
#include "shared/base/text.h"

#define TOPIC "Limits"

/* Our own matmul kernels do not reach the GPU's limit, so only the vendor's counts. */
static void key_of_workload(const struct row *row, char *key, size_t size)
{
    const bool own_kernel =
        strcmp(row->workload, "matmul") == 0 && strcmp(row->variant, "vendor") != 0;
    if (row_shows_gpu_speed(row) && !own_kernel)
        write_workload_key(row, key, size);
}

static void conclude_workload(const struct row *row, struct conclusions *out)
{
    const struct view_entry *slowest = slowest_entry(row);
    const double value = slowest->value, peak = slowest->peak;
    char text[SENTENCE_MAX];
    TEXT_SET(text, "%s reaches %s%s", row->label, describe_rate(value, row->unit).text,
             row->ranks > 1 ? " on the slowest GPU" : "");
    if (peak > 0)
        TEXT_ADD(text, ": %.0f%% of the peak.", 100 * value / peak);
    else
        TEXT_ADD(text, ". The peak of this GPU model is not known.");
    conclusions_add(out, TOPIC, "%s%s", text, value > peak ? " " ABOVE_PEAK_WARNING : "");
}

static const struct view_entry *first_throttled(const struct row *row, const char *reason)
{
    for (int i = 0; i < row->entry_count; i++)
        if (lane_throttled_by(row->entries[i].json, reason))
            return &row->entries[i];
    return NULL;
}

/* NVML's other reasons are no limit: the GPU was idle, or somebody set its clocks on purpose. */
static void conclude_throttles(const struct view *view, struct conclusions *out)
{
    static const char *const reasons[] = {"power_cap", "hardware_slowdown", "thermal",
                                          "hardware_thermal", "power_brake"};
    for (int r = 0; r < COUNT_OF(reasons); r++) {
        const struct view_entry *first = NULL;
        int count = 0;
        for (int i = 0; i < view->row_count; i++) {
            const struct view_entry *entry = first_throttled(&view->rows[i], reasons[r]);
            count += entry != NULL;
            if (!first)
                first = entry;
        }
        if (first)
            conclusions_add(out, TOPIC,
                            "Clocks were held down (%s) in %d result%s, first on rank %d on %s.",
                            reasons[r], count, text_plural(count), first->rank, first->host);
    }
}

void conclude_limits(const struct view *view, struct conclusions *out)
{
    struct families workloads = families_make(view, key_of_workload);
    for (int i = 0; i < workloads.count; i++)
        conclude_workload(largest_row(workloads.items[i]), out);
    if (!view->on_gpu && cJSON_GetArraySize(json_member(view->json, "modes")) > 0)
        conclusions_add(out, TOPIC, "Not known: this run used the CPU, and no GPU.");
    families_free(&workloads);
    conclude_throttles(view, out);
}
