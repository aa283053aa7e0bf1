/* A result's figures in the report: its rate, its limit, its memory, and each rank's own. */
#include <stdlib.h>

#include "rank/record/json.h"
#include "shared/base/statistics.h"

cJSON *report_add_lane(cJSON *list, const struct lane *lane)
{
    cJSON *out = json_add_object(list, NULL);
    json_add_count(out, "rank", lane->rank);
    json_add_text(out, "host", lane->node.host);
    json_add_text(out, "uuid", lane->place.gpu.uuid);
    return out;
}

static void add_telemetry(cJSON *out, struct telemetry seen)
{
    /* By NVML's bit. */
    static const char *const reasons[] = {
        "idle",    "application_clocks", "power_cap",   "hardware_slowdown", "sync_boost",
        "thermal", "hardware_thermal",   "power_brake", "display_clocks"};
    json_add_figure(out, "sm_mhz", seen.sm_megahertz ? seen.sm_megahertz : NAN);
    json_add_figure(out, "memory_mhz", seen.memory_megahertz ? seen.memory_megahertz : NAN);
    json_add_figure(out, "watts", seen.milliwatts ? seen.milliwatts * 1e-3 : NAN);
    json_add_figure(out, "celsius", seen.celsius ? seen.celsius : NAN);
    cJSON *throttles = cJSON_AddArrayToObject(out, "throttles");
    for (int bit = 0; bit < COUNT_OF(reasons); bit++)
        if (seen.throttles >> bit & 1)
            json_add_text(throttles, NULL, reasons[bit]);
}

static struct measured_lane measured_lane_at(const struct measurement *m,
                                             const struct result *result, int position)
{
    const struct lane *lane = &m->layout->lanes[position];
    return (struct measured_lane){.rank = lane->rank,
                                  .host = lane->node.host,
                                  .gpu = &lane->place.gpu,
                                  .sums = result->lanes[position].sums};
}

/* Also gives each lane as its workload sees it. */
static void add_lanes(cJSON *list, const struct measurement *m, const struct result *result,
                      struct measured_lane *measured)
{
    const double scale = workload_unit_scale(m->workload);
    for (int i = 0; i < m->lanes; i++) {
        const struct lane_total *own = &result->lanes[i];
        measured[i] = measured_lane_at(m, result, i);
        if (own->timed.work == 0) /* where GPUs take turns, a second lane on one gets none */
            continue;
        cJSON *out = measured[i].entry = report_add_lane(list, &m->layout->lanes[i]);
        json_add_figure(out, "value", total_rate(own->timed) * scale);
        json_add_figure(out, "peak", measurement_peak(m, i).rate);
        if (own->gapless.work > 0)
            json_add_figure(out, "gapless_value", total_rate(own->gapless) * scale);
        if (own->telemetry.samples)
            add_telemetry(json_add_object(out, "telemetry"), own->telemetry);
    }
}

static void add_pairs(cJSON *list, const struct measurement *m, const struct result *result)
{
    const int peers = measurement_peers(m);
    for (int i = 0; i < m->lanes * peers; i++) {
        const struct lane *to = &m->layout->lanes[i / peers];
        if (result->pairs[i].work == 0)
            continue;
        cJSON *out = json_add_object(list, NULL);
        json_add_text(out, "host", to->node.host);
        json_add_count(out, "from", (to - to->local_index + i % peers)->rank);
        json_add_count(out, "to", to->rank);
        json_add_figure(out, "value",
                        total_rate(result->pairs[i]) * workload_unit_scale(m->workload));
        cJSON_AddBoolToObject(out, "direct", !result->pairs[i].staged);
    }
}

static void add_peak(cJSON *out, const struct measurement *m, double value)
{
    double peak = 0;
    for (int i = 0; i < m->lanes; i++)
        peak += m->layout->lanes[i].place.sharer_index == 0 ? measurement_peak(m, i).rate : 0;
    peak /= m->alone ? m->usage.devices : 1;
    json_add_figure(out, "peak", peak);
    json_add_figure(out, "percent_of_peak", 100 * value / peak);
    json_add_text(out, "peak_source", isnan(peak) ? "unknown" : measurement_peak(m, 0).source);
}

static void add_memory(cJSON *out, const struct measurement *m, const struct result *result)
{
    uint64_t high_water = 0, spilled = 0, limit = 0;
    for (int i = 0; i < m->lanes; i++) {
        const struct task task = measurement_task(m, i);
        const struct lane_total *own = &result->lanes[i];
        high_water = own->device_bytes > high_water ? own->device_bytes : high_water;
        limit = task.memory_limit_bytes > limit ? task.memory_limit_bytes : limit;
        spilled += task.spilled ? own->host_bytes : 0;
    }
    if (limit)
        json_add_count(out, "limit_bytes", (long long)limit);
    else
        cJSON_AddNullToObject(out, "limit_bytes");
    json_add_count(out, "high_water_bytes", (long long)high_water);
    json_add_count(out, "spilled_bytes", (long long)spilled);
}

static void add_choices(cJSON *out, const struct measurement *m, const struct result *result)
{
    const struct task task = measurement_settings(m, 0);
    struct measured_lane *measured = allocate((size_t)m->lanes, sizeof *measured);
    for (int i = 0; i < m->lanes; i++)
        measured[i] = measured_lane_at(m, result, i);
    workload_at(m->workload)->add_choices(&task, measured, out);
    free(measured);
}

void report_add_figures(cJSON *out, const struct measurement *m, const struct result *result)
{
    const struct workload *workload = workload_at(m->workload);
    const double value = median(result->samples, result->sample_count);
    json_add_text(out, "unit", m->program ? program_unit(m->program).text : workload->unit);
    json_add_figure(out, "value", value);
    cJSON *samples = cJSON_AddArrayToObject(out, "samples");
    cJSON *lanes = cJSON_AddArrayToObject(out, "per_rank");
    if (!result->lanes) /* they never handed anything in */
        return;
    if (workload->add_choices)
        add_choices(out, m, result);
    if (result->status != RESULT_OK)
        return;
    for (int i = 0; i < result->sample_count; i++)
        json_add_figure(samples, NULL, result->samples[i]);
    struct measured_lane *measured = allocate((size_t)m->lanes, sizeof *measured);
    add_lanes(lanes, m, result, measured);
    if (workload->teamwork == WORKS_IN_PAIRS)
        add_pairs(cJSON_AddArrayToObject(out, "pairs"), m, result);

    add_peak(out, m, value);
    const struct task task = measurement_settings(m, 0);
    if (workload->add_figures)
        workload->add_figures(&task, measured, out);
    free(measured);
    json_add_figure(out, "spread", spread(result->samples, result->sample_count));
    json_add_count(out, "rounds", result->rounds);
    json_add_figure(out, "window_seconds", result->shortest_window_seconds);
    json_add_count(out, "choice", result->choice);
    add_memory(json_add_object(out, "memory"), m, result);
}
