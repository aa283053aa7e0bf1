#include "report/training.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "report/report.h"
#include "report/statistics.h"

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

static void print_row(const cJSON *result)
{
    const cJSON *step = json_member(result, "step"), *straggler = json_member(result, "straggler");
    char line[256], mfu[16] = "unknown";
    if (!isnan(json_number(result, "mfu")))
        TEXT_SET(mfu, "%.1f%%", 100 * json_number(result, "mfu"));
    TEXT_SET(line, " %-6.6s %5d %6d %10.0f %8s %9.2f %14.2f %8.2f", json_text(result, "mode"),
             json_int(result, "ranks"), json_int(result, "batch"), json_number(result, "value"),
             mfu, 1e3 * json_number(step, "compute_seconds"),
             1e3 * json_number(step, "communication_seconds"),
             1e3 * json_number(step, "waiting_seconds"));
    if (cJSON_IsObject(straggler))
        TEXT_ADD(line, "\n   straggler: rank %d on %s%s%s computes %.2fx as long as the others",
                 json_int(straggler, "rank"), json_text(straggler, "host"),
                 *json_text(straggler, "pci") ? ", GPU " : "", json_text(straggler, "pci"),
                 json_number(straggler, "ratio"));
    text_make_printable(line);
    puts(line);
}

static void print_summary(const cJSON *training)
{
    const cJSON *losses = json_member(training, "loss");
    const int count = cJSON_GetArraySize(losses), first = json_int(training, "first_step");
    putchar('\n');
    if (count > 0)
        printf("Loss: %#.5g at step %d, %#.5g at step %d.\n", cJSON_GetNumberValue(losses->child),
               first, cJSON_GetNumberValue(cJSON_GetArrayItem(losses, count - 1)),
               first + count - 1);
    if (!isnan(json_number(training, "eval_loss")))
        printf("Evaluation loss: %.4f over %.0f tokens.\n", json_number(training, "eval_loss"),
               json_number(training, "eval_tokens"));
    if (*json_text(training, "stopped_by"))
        print_wrapped(stdout, "", "Stopped by %s after step %d of %d.",
                      json_text(training, "stopped_by"), first + count - 1,
                      json_int(training, "steps"));
    if (!isnan(json_number(training, "checkpoint_step")))
        print_wrapped(stdout, "Checkpoint: ", "%s, at step %d.", json_text(training, "checkpoint"),
                      json_int(training, "checkpoint_step"));
}

void print_training(const cJSON *report)
{
    const cJSON *results = json_member(report, "results"), *result = NULL;
    cJSON_ArrayForEach (result, results) {
        const char *label = json_text(result, "label");
        const cJSON *first = results->child;
        while (first != result && !(json_member(first, "step") && json_is(first, "label", label)))
            first = first->next;
        if (first != result || !json_member(result, "step"))
            continue;
        print_wrapped(stdout, "",
                      "\nWhere does a step of %s go? (ms; communication is the part "
                      "that computing does not hide)",
                      label);
        puts(" mode   ranks  batch   tokens/s      MFU   compute  communication  waiting");
        for (const cJSON *row = result; row; row = row->next)
            if (json_member(row, "step") && json_is(row, "label", label))
                print_row(row);
    }
    if (json_member(report, "training"))
        print_summary(json_member(report, "training"));
}
