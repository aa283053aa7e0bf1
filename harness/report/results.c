/* The report's "results". */
#include "report/report.h"
#include "report/statistics.h"

static const char *const status_names[] = {NULL, "ok", "skipped", "wrong", "crashed", "timeout"};

static void add_settings(cJSON *out, const struct plan *plan, const struct measurement *m)
{
    const struct workload_info *info = &workload_catalog[m->workload];
    const struct shape s = m->extent.shape;
    const bool on_gpu = m->layout->backend == BACKEND_CUDA;
    char text[ID_MAX];
    measurement_id(plan, m, text, sizeof text);
    json_add_text(out, "id", text);
    measurement_label(m, text, sizeof text);
    json_add_text(out, "label", text);
    json_add_text(out, "workload", info->name);
    json_add_text(out, "variant", info->variant);
    json_add_text(out, "dtype", dtype_names[m->dtype]);
    json_add_count(out, "size",
                   (long long)(info->shaped ? s.m * s.n * dtype_bytes(dtype_of_product(m->dtype))
                                            : m->extent.bytes));
    if (info->shaped)
        cJSON_AddItemToObject(out, "shape",
                              cJSON_CreateIntArray((int[]){(int)s.m, (int)s.n, (int)s.k}, 3));
    json_add_text(out, "scaling", info->collective ? NULL : scaling_names[m->divided]);
    json_add_text(out, "mode", mode_names[m->mode]);
    json_add_count(out, "ranks", m->lanes);
    json_add_count(out, "gpus", on_gpu ? m->usage.devices : 0);
    if (!on_gpu) {
        json_add_count(out, "cores", m->usage.cores);
        json_add_count(out, "threads", m->layout->lanes[0].place.threads);
    }
    json_add_count(out, "nodes", m->usage.nodes);
    json_add_count(out, "streams", m->streams);
    json_add_text(out, "transport", m->transport ? transport_names[m->transport] : NULL);
}

static void add_mps(cJSON *mps, const struct plan *plan, const struct measurement *m,
                    const struct result *result)
{
    bool site = false;
    for (int i = 0; i < m->lanes; i++)
        site |= m->layout->lanes[i].node.site_mps_servers >= 0;
    json_add_figure(mps, "thread_percentage",
                    m->mps_thread_percentage ? m->mps_thread_percentage : NAN);
    if (plan->options->mps_memory_bytes)
        json_add_count(mps, "memory_limit_bytes", (long long)plan->options->mps_memory_bytes);
    json_add_text(mps, "daemon", !result->mps_evidence ? NULL : site ? "site" : "private");
    json_add_text(mps, "evidence", result->mps_evidence);
}

static cJSON *add_lane(cJSON *list, const struct lane *lane)
{
    cJSON *out = json_add_object(list, NULL);
    json_add_count(out, "rank", lane->rank);
    json_add_text(out, "host", lane->node.host);
    json_add_text(out, "uuid", lane->place.gpu.uuid);
    return out;
}

static void add_fault(cJSON *out, const struct fault *fault)
{
    json_add_text(out, "phase", fault->phase_name);
    cJSON *blamed = cJSON_AddArrayToObject(out, "blamed");
    for (int i = 0; i < fault->count; i++) {
        const struct lane *lane = &fault->layout->lanes[fault->positions[i]];
        json_add_text(add_lane(blamed, lane), "pci", lane->place.gpu.pci);
    }
}

static void add_figures(cJSON *out, const struct measurement *m, const struct result *result)
{
    const bool ok = result->status == RESULT_OK;
    json_add_text(out, "unit", workload_catalog[m->workload].unit);
    json_add_figure(out, "value", median(result->samples, result->sample_count));
    if (ok) {
        json_add_figure(out, "spread", spread(result->samples, result->sample_count));
        json_add_count(out, "rounds", result->rounds);
        json_add_figure(out, "window_seconds", result->shortest_window_seconds);
        json_add_count(out, "choice", result->choice);
    }
    cJSON *samples = cJSON_AddArrayToObject(out, "samples");
    for (int i = 0; i < result->sample_count; i++)
        json_add_figure(samples, NULL, result->samples[i]);
    cJSON *lanes = cJSON_AddArrayToObject(out, "per_rank");
    for (int i = 0; ok && i < m->lanes; i++)
        json_add_figure(add_lane(lanes, &m->layout->lanes[i]), "value",
                        result->lanes[i].work / result->lanes[i].device_seconds * 1e-9);
}

void report_add_results(cJSON *report, const struct record *record)
{
    cJSON *list = cJSON_AddArrayToObject(report, "results");
    for (int i = 0; i < record->plan->count; i++) {
        const struct measurement *m = &record->plan->items[i];
        const struct result *result = &record->results[i];
        if (result->status == RESULT_PENDING)
            continue;
        cJSON *out = json_add_object(list, NULL);
        add_settings(out, record->plan, m);
        if (m->mode == MODE_MPS)
            add_mps(json_add_object(out, "mps"), record->plan, m, result);
        json_add_text(out, "status", status_names[result->status]);
        json_add_text(out, "reason", result->fault ? result->fault->text : m->skip);
        if (result->fault && result->status != RESULT_SKIPPED)
            add_fault(out, result->fault);
        add_figures(out, m, result);
    }
}
