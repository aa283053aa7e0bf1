#include "rank/record/training.h"

#include <stdlib.h>

#include "rank/record/json.h"
#include "shared/base/statistics.h"

/* A rank that computes this much longer than the median of the others holds them up. */
#define STRAGGLER_RATIO 1.1

void report_add_model(cJSON *out, const struct measurement *m)
{
    const struct gpt_shape s = m->train.shape;
    char name[GPT_NAME_MAX];
    gpt_name(s, name, sizeof name);
    cJSON *model = json_add_object(out, "model");
    json_add_text(model, "name", name);
    json_add_count(model, "layers", s.layers);
    json_add_count(model, "width", s.width);
    json_add_count(model, "heads", s.heads);
    json_add_count(model, "context", s.context);
    json_add_count(model, "vocab", s.vocabulary);
    json_add_count(model, "parameters", (long long)gpt_parameters(s));
    json_add_figure(model, "flops_per_token", gpt_flops_per_token(s));
    json_add_count(out, "batch", (long long)m->train.recipe.batch);
    json_add_count(out, "micro_batch", m->train.micro_batch);
}

static void add_split(cJSON *out, struct step_split sum)
{
    json_add_figure(out, "compute_seconds", sum.compute_seconds / sum.steps);
    json_add_figure(out, "communication_seconds", sum.communication_seconds / sum.steps);
    json_add_figure(out, "waiting_seconds", sum.waiting_seconds / sum.steps);
}

static void add_straggler(cJSON *out, const struct measurement *m, const struct result *result)
{
    double *others = allocate((size_t)m->lanes, sizeof *others);
    int slowest = 0;
    for (int i = 0; i < m->lanes; i++) {
        others[i] = result->lanes[i].split.compute_seconds;
        slowest = others[i] > others[slowest] ? i : slowest;
    }
    const double longest = others[slowest];
    others[slowest] = others[m->lanes - 1];
    const double ratio = m->lanes > 1 ? longest / median(others, m->lanes - 1) : 1;
    free(others);
    if (ratio < STRAGGLER_RATIO) {
        cJSON_AddNullToObject(out, "straggler");
        return;
    }
    const struct lane *lane = &m->layout->lanes[slowest];
    cJSON *straggler = json_add_object(out, "straggler");
    json_add_count(straggler, "rank", lane->rank);
    json_add_text(straggler, "host", lane->node.host);
    json_add_text(straggler, "uuid", lane->place.gpu.uuid);
    json_add_text(straggler, "pci", lane->place.gpu.pci);
    json_add_figure(straggler, "ratio", ratio);
}

void report_add_steps(cJSON *out, const struct measurement *m, const struct result *result)
{
    struct step_split all = {0};
    cJSON *entry = json_member(out, "per_rank")->child;
    for (int i = 0; i < m->lanes && entry; i++, entry = entry->next) {
        step_split_add(&all, result->lanes[i].split);
        add_split(json_add_object(entry, "step"), result->lanes[i].split);
    }
    json_add_figure(out, "mfu", json_number(out, "percent_of_peak") / 100);
    add_split(json_add_object(out, "step"), all);
    add_straggler(out, m, result);
}
