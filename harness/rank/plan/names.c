/* What a measurement is called, by programs and by people. */
#include <inttypes.h>

#include "rank/plan/plan.h"
#include "shared/base/text.h"

const char *measurement_variant(const struct measurement *m)
{
    const struct workload_info *info = &workload_catalog[m->workload];
    return info->collective && collective_reduces(info->kind) ? reduction_names[m->collective.op]
                                                              : info->variant;
}

static void add_collective(const struct measurement *m, char *out, size_t size)
{
    const struct collective_settings *settings = &m->collective;
    if (settings->root)
        text_append(out, size, "/root=%d", settings->root);
    if (settings->in_place)
        text_append(out, size, "/in-place");
    if (settings->graph_steps)
        text_append(out, size, "/graph");
    if (settings->registration)
        text_append(out, size, "/register=%s", registration_names[settings->registration]);
    if (m->grouping)
        text_append(out, size, "/groups=%s", grouping_names[m->grouping->kind]);
    if (m->grouping && m->grouping->kind >= GROUPS_NODE_PAIRS)
        text_append(out, size, "/round=%d", m->grouping->round);
}

static void add_training(const struct measurement *m, char *out, size_t size)
{
    char name[GPT_NAME_MAX];
    gpt_name(m->train.shape, name, sizeof name);
    text_append(out, size, "model=%s/batch=%.0f/micro-batch=%d", name, m->train.recipe.batch,
                m->train.micro_batch);
    if (m->transport)
        text_append(out, size, "/bucket=%" PRIu64, m->train.bucket_bytes);
}

void measurement_id(const struct plan *plan, const struct measurement *m, char *out, size_t size)
{
    const struct workload_info *info = &workload_catalog[m->workload];
    const struct options *options = plan->options;
    const struct shape s = m->extent.shape;
    text_format(out, size, "%s/%s/%s/", info->name, measurement_variant(m), dtype_names[m->dtype]);
    if (info->trains)
        add_training(m, out, size);
    else if (info->shaped)
        text_append(out, size, "shape=%" PRIu64 "x%" PRIu64 "x%" PRIu64, s.m, s.n, s.k);
    else
        text_append(out, size, "size=%" PRIu64, m->extent.bytes);
    text_append(out, size, "/%s/ranks=%d", mode_names[m->mode], m->lanes);
    if (m->layout->backend == BACKEND_CUDA)
        text_append(out, size, "/gpus=%d", m->usage.devices);
    else
        text_append(out, size, "/cores=%d/threads=%d", m->usage.cores,
                    m->layout->lanes[0].place.threads);
    text_append(out, size, "/nodes=%d/streams=%d", m->usage.nodes, m->streams);

    /* What follows is absent at its default, so that new settings leave old ids as they are. */
    if (m->transport)
        text_append(out, size, "/transport=%s", transport_names[m->transport]);
    add_collective(m, out, size);
    if (m->alone)
        text_append(out, size, "/alone");
    if (measurement_is_limited(m))
        text_append(out, size, "/memory-limit=%" PRIu64, measurement_task(m, 0).memory_limit_bytes);
    if (m->divided && !info->trains)
        text_append(out, size, "/scaling=strong");
    if (m->mps_thread_percentage)
        text_append(out, size, "/mps-threads=%d", m->mps_thread_percentage);
    if (m->mode == MODE_MPS && options->mps_memory_bytes)
        text_append(out, size, "/mps-memory=%" PRIu64, options->mps_memory_bytes);
    if (options->gpus_per_rank > 1 && !m->layout->packed)
        text_append(out, size, "/gpus-per-rank=%d", options->gpus_per_rank);
    if (options->binding == BIND_NONE)
        text_append(out, size, "/bind=none");
}

void measurement_label(const struct measurement *m, char *out, size_t size)
{
    const struct workload_info *info = &workload_catalog[m->workload];
    const struct shape s = m->extent.shape;
    text_format(out, size, "%s ", info->name);
    char model[GPT_NAME_MAX];
    gpt_name(m->train.shape, model, sizeof model);
    if (info->trains)
        text_append(out, size, "%s ", model);
    else if (info->collective ? m->collective.op != OP_SUM
                              : !workload_is_headline(m->workload) || info->opt_in)
        text_append(out, size, "%s ", measurement_variant(m));
    if (m->collective.in_place)
        text_append(out, size, "in place ");
    if (m->dtype != DTYPE_F32)
        text_append(out, size, "%s ", dtype_names[m->dtype]);
    if (info->sizeless)
        text_trim(out);
    else if (!info->shaped)
        text_append(out, size, "%s", format_bytes(m->extent.bytes).text);
    else if (s.m == s.n && s.m == s.k)
        text_append(out, size, "%" PRIu64, s.m);
    else
        text_append(out, size, "%" PRIu64 "x%" PRIu64 "x%" PRIu64, s.m, s.n, s.k);
}
