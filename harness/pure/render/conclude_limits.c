/* How close the GPUs come to their limits, and what held their clocks down. */
#include <math.h>

#include "pure/render/conclusions.h"
#include "pure/report/describe.h"
#include "pure/report/gpus.h"
#include "shared/base/text.h"

#define TOPIC "Limits"

/* Our own matmuls say more about themselves than about the GPU. */
static void key_of_workload(const struct row *row, char *key, size_t size)
{
    const bool own_kernel =
        json_is(row->json, "workload", "matmul") && !json_is(row->json, "variant", "vendor");
    if (row_shows_gpu_speed(row) && !own_kernel)
        write_workload_key(row, key, size);
}

static void conclude_workload(const struct row *row, struct conclusions *out)
{
    const cJSON *lane = slowest_entry(row)->json;
    const char *unit = row->unit;
    const double value = json_number(lane, "value"), peak = json_number(lane, "peak");
    char text[SENTENCE_MAX];
    TEXT_SET(text, "%s reaches %s%s", row->label, describe_rate(value, unit).text,
             row->ranks > 1 ? " on the slowest GPU" : "");
    if (peak > 0)
        TEXT_ADD(text, ": %.0f%% of the peak.", 100 * value / peak);
    else
        TEXT_ADD(text, ". The peak of this GPU model is not known.");
    conclusions_add(out, TOPIC, "%s%s", text, value > peak ? " " ABOVE_PEAK_WARNING : "");
}

/* Idling, and clocks that somebody set on purpose, hold nothing back. */
static void conclude_throttles(const struct view *view, struct conclusions *out)
{
    static const char *const reasons[] = {"power_cap", "hardware_slowdown", "thermal",
                                          "hardware_thermal", "power_brake"};
    for (int r = 0; r < COUNT_OF(reasons); r++) {
        const cJSON *lane = NULL, *first = NULL;
        int count = 0;
        for (int i = 0; i < view->row_count; i++) {
            cJSON_ArrayForEach (lane, json_member(view->rows[i].json, "per_rank"))
                if (lane_throttled_by(lane, reasons[r]))
                    break;
            first = first ? first : lane;
            count += lane != NULL;
        }
        if (count)
            conclusions_add(out, TOPIC,
                            "Clocks were held down (%s) in %d result%s, first on rank %d on %s.",
                            reasons[r], count, text_plural(count), json_int(first, "rank"),
                            json_text(first, "host"));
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
