/* A verdict for each result. */
#include "pure/judge/regression/compare.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/judge/regression/noise.h"
#include "pure/report/describe.h"
#include "pure/report/gpus.h"
#include "pure/report/id.h"
#include "pure/report/match.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"

enum { ANSWER_VERSION = 1 };

/* The standard deviation between runs that is assumed where there is one baseline. */
#define CPU_DEVIATION 0.05
#define GPU_DEVIATION 0.03
/* A result whose interval reaches down to this change is inconclusive, and never "the same". */
#define WORST_SAME (-0.5)

struct judging {
    const struct compare_options *options;
    int baseline_count;
    bool other_hardware;
};

/* What is known of one id. */
struct history {
    const struct row *current;  /* NULL if the run lacks it */
    const struct row *previous; /* the newest that a baseline measured, or NULL */
    bool expected;              /* the newest baseline measured it, or at least half of them did */
    struct subject *subject;    /* NULL unless both sides have a rate in one unit */
};

static bool is_measured(const struct row *row)
{
    return row && row->status == ROW_OK;
}

/* The first such baseline's index, or -1. */
static int on_other_hardware(const struct runs *baselines, const struct view *current)
{
    for (int i = 0; i < baselines->count; i++)
        if (!compare_has_same_hardware(&baselines->items[i].view, current))
            return i;
    return -1;
}

static bool has_measured_result(const struct runs *runs)
{
    for (const struct run *run = runs->items; run < runs->items + runs->count; run++)
        for (int i = 0; i < run->view.row_count; i++)
            if (is_measured(&run->view.rows[i]))
                return true;
    return false;
}

enum status compare_check(const struct runs *baselines, const cJSON *current,
                          const struct compare_options *options)
{
    struct view view = view_of_ranks(current);
    const int other = on_other_hardware(baselines, &view);
    const struct description hardware = describe_hardware(&view);
    view_free(&view);
    if (other >= 0 && !options->other_hardware)
        return FAIL(STATUS_USAGE,
                    "the baseline %s is from %s, and this run from %s.\nNext: take a baseline on "
                    "this hardware, or add --allow-different-hardware.",
                    baselines->items[other].path,
                    describe_hardware(&baselines->items[other].view).text, hardware.text);
    if (!has_measured_result(baselines))
        return FAIL(STATUS_USAGE, "the baseline %s has no measured result to compare with",
                    runs_newest(baselines)->path);
    return STATUS_OK;
}

/* An edited report may not say, or its samples may not divide into its rounds. */
static int samples_per_round(const struct row *row)
{
    if (row->rounds > 0 && row->sample_count % row->rounds == 0)
        return row->sample_count / row->rounds;
    return row->sample_count < ROUNDS ? 1 : row->sample_count / ROUNDS;
}

/* A round counts with its fastest sample. */
static struct reading read_result(const struct row *row)
{
    const int each = samples_per_round(row);
    double best = 0, second = 0;
    for (int first = 0; first < row->sample_count; first += each) {
        double rate = 0;
        for (int i = first; i < first + each && i < row->sample_count; i++)
            rate = fmax(rate, row->samples[i]);
        second = fmax(second, fmin(best, rate));
        best = fmax(best, rate);
    }
    /* The best round is taken relative to the samples' median, in case only the value was edited.
     */
    const double level = log(row->value);
    return (struct reading){.level = level,
                            .best = level + log(best / median(row->samples, row->sample_count)),
                            .lead = second ? log(best / second) : 0};
}

static void name_families(const char *id, struct subject *subject)
{
    const size_t length = id_work_length(id);
    subject->families[FAMILY_WORK] = allocated(strndup(id, length));
    subject->families[FAMILY_SETTING] = duplicate(id + length);
}

/* The same wire gives another bus bandwidth under another of NCCL's algorithms. */
static bool has_same_algorithm(const struct row *row, const struct row *current)
{
    return !current ||
           strcmp(json_text(row->json, "algorithm"), json_text(current->json, "algorithm")) == 0;
}

/* If both sides have a rate, this fills `subject`, and the history points to it. */
static struct history history_of(const struct judging *judging, struct match match,
                                 struct subject *subject)
{
    struct history history = {0};
    int in_baselines = match.count;
    if (match.items[match.count - 1].run == judging->baseline_count)
        history.current = match.items[--in_baselines].row;
    struct reading *readings = allocate((size_t)in_baselines, sizeof *readings);
    int measured = 0, comparable = 0;
    for (int i = 0; i < in_baselines; i++) {
        const struct row *row = match.items[i].row;
        if (!is_measured(row) || !has_same_algorithm(row, history.current))
            continue;
        const bool in_newest = match.items[i].run == judging->baseline_count - 1;
        measured++;
        history.previous = row;
        history.expected = in_newest || 2 * measured >= judging->baseline_count;
        if (is_measured(history.current) && strcmp(row->unit, history.current->unit) == 0)
            readings[comparable++] = read_result(row);
    }
    if (comparable == 0) {
        free(readings);
        return history;
    }
    *subject = (struct subject){
        .baselines = readings, .count = comparable, .current = read_result(history.current)};
    name_families(history.current->id, subject);
    history.subject = subject;
    return history;
}

void compare_set_verdict(cJSON *out, const char *verdict, bool failed, const char *reason)
{
    json_add_text(out, "verdict", verdict);
    cJSON_AddBoolToObject(out, "failed", failed);
    json_add_text(out, "reason", reason);
}

void compare_judge_change(cJSON *out, struct change interval, double smallest_visible,
                          const struct compare_options *options)
{
    /* Rounding must not take a change of exactly the threshold beyond it. */
    const double beyond = options->threshold_percent / 100 + 1e-9;
    const double change = interval.value, low = interval.low, high = interval.high;
    char reason[160];
    if (change < -beyond && high < 0) {
        TEXT_SET(reason, "%.1f%% slower, and at least %.1f%%", -100 * change, -100 * high);
        compare_set_verdict(out, "slower", true, reason);
    } else if (change > beyond && low > 0) {
        compare_set_verdict(out, "faster", false, NULL);
    } else if (fabs(change) <= beyond && low > interval.worst_same) {
        compare_set_verdict(out, "same", false, NULL);
    } else {
        TEXT_SET(reason, "noise leaves anything from %+.1f%% to %+.1f%% open", 100 * low,
                 100 * high);
        compare_set_verdict(out, "inconclusive", options->strict && change <= beyond, reason);
    }
    json_add_figure(out, "change", fabs(change) < 1e-12 ? 0 : change);
    json_add_figure(out, "low", low);
    json_add_figure(out, "high", high);
    json_add_figure(out, "smallest_visible", smallest_visible);
}

static void judge_rate(cJSON *out, const struct subject *s, const struct compare_options *options)
{
    const double value = expm1(s->current.level - s->centre);
    const double between_best = s->current.best - s->best_centre;
    const struct change change = {.value = value,
                                  .low = fmin(value, expm1(between_best - s->margin)),
                                  .high = fmax(value, expm1(between_best + s->margin)),
                                  .worst_same = WORST_SAME};
    /* To count as slower, the best round must fall by the margin. The value then falls by `gap`
     * more. */
    const double gap = fmax(0, between_best - (s->current.level - s->centre));
    json_add_figure(out, "baseline", exp(s->centre));
    json_add_count(out, "baselines", s->count);
    compare_judge_change(out, change,
                         fmax(options->threshold_percent / 100, -expm1(-s->margin - gap)), options);
}

static void judge_without_rate(cJSON *out, const struct judging *judging, struct history history)
{
    const struct row *current = history.current, *previous = history.previous;
    char reason[FAILURE_TEXT_MAX];
    if (!current)
        TEXT_SET(reason, "this run has no such result");
    else if (!is_measured(current))
        TEXT_SET(reason, "%s: %s", row_status_names[current->status], current->reason);
    else if (previous)
        TEXT_SET(reason, "it is in %s, and the baseline in %s", current->unit, previous->unit);
    else
        TEXT_SET(reason, "no baseline has it");

    /* Other hardware has other results, so there an absent one is no loss. */
    const bool lost = history.expected && (current || !judging->other_hardware);
    if (is_measured(current) && !previous)
        compare_set_verdict(out, "new", false, reason);
    else if (current && current->status == ROW_WRONG)
        compare_set_verdict(out, "wrong", true, reason);
    else if (lost || (current && row_failed(current)))
        compare_set_verdict(out, "missing", true, reason);
    else
        compare_set_verdict(out, "unmatched", false, reason);
    json_add_figure(out, "baseline", previous ? previous->value : NAN);
}

cJSON *compare_add_result(cJSON *list, const struct row *row, bool has_value)
{
    cJSON *out = json_add_object(list, NULL);
    json_add_text(out, "id", row->id);
    json_add_text(out, "label", describe_result(row).text);
    json_add_text(out, "unit", row->unit);
    json_add_figure(out, "value", has_value ? row->value : NAN);
    return out;
}

static void add_result(cJSON *list, const struct judging *judging, struct history history)
{
    const struct row *row = history.current ? history.current : history.previous;
    if (!row || (row->status == ROW_SKIPPED && !history.previous))
        return; /* it has never run */
    cJSON *out = compare_add_result(list, row, is_measured(history.current));
    if (history.subject)
        judge_rate(out, history.subject, judging->options);
    else
        judge_without_rate(out, judging, history);
    if (!row_feeds_verdicts(row))
        cJSON_ReplaceItemInObject(out, "failed", cJSON_CreateFalse());
}

void compare_add_run(cJSON *out, const char *path, const struct view *view)
{
    json_add_text(out, "path", path);
    json_add_text(out, "when", view->when);
}

/* The standard deviation between runs, for where it is not measured. */
static double deviation_for(const struct compare_options *options, const struct view *current)
{
    if (options->noise_percent > 0)
        return options->noise_percent / 100;
    return current->on_gpu ? GPU_DEVIATION : CPU_DEVIATION;
}

cJSON *compare_begin(const char *path, const struct view *current,
                     const struct compare_options *options)
{
    cJSON *answer = cJSON_CreateObject();
    json_add_count(answer, "schema_version", ANSWER_VERSION);
    json_add_figure(answer, "threshold", options->threshold_percent / 100);
    cJSON_AddBoolToObject(answer, "strict", options->strict);
    compare_add_run(json_add_object(answer, "current"), path, current);
    return answer;
}

static void add_noise(cJSON *answer, const struct judging *judging, double deviation)
{
    const bool given = judging->options->noise_percent > 0;
    if (!given && judging->baseline_count > 1) {
        json_add_text(answer, "noise", "measured");
        json_add_figure(answer, "deviation", NAN);
    } else {
        json_add_text(answer, "noise", given ? "given" : "assumed");
        json_add_figure(answer, "deviation", deviation);
    }
}

cJSON *compare_runs(const struct runs *baselines, const struct run *current,
                    const struct compare_options *options)
{
    struct view view = view_make(current->report);
    const struct judging judging = {.options = options,
                                    .baseline_count = baselines->count,
                                    .other_hardware = on_other_hardware(baselines, &view) >= 0};
    struct matches matches = matches_make(baselines, &view);
    struct history *histories = allocate((size_t)matches.count, sizeof *histories);
    struct subject *subjects = allocate((size_t)matches.count, sizeof *subjects);
    int compared = 0;
    for (int i = 0; i < matches.count; i++) {
        histories[i] = history_of(&judging, matches.items[i], &subjects[compared]);
        compared += histories[i].subject != NULL;
    }
    const double deviation = deviation_for(options, &view);
    noise_estimate(subjects, compared, deviation, options->noise_percent > 0);

    cJSON *answer = compare_begin(current->path, &view, options);
    add_noise(answer, &judging, deviation);
    cJSON *list = cJSON_AddArrayToObject(answer, "baselines");
    for (int i = 0; i < baselines->count; i++)
        compare_add_run(json_add_object(list, NULL), baselines->items[i].path,
                        &baselines->items[i].view);
    compare_add_changes(answer, baselines, &view);
    list = cJSON_AddArrayToObject(answer, "results");
    for (int i = 0; i < matches.count; i++)
        add_result(list, &judging, histories[i]);
    compare_conclude(answer, baselines, &view);

    for (int i = 0; i < compared; i++) {
        for (int kind = 0; kind < FAMILY_KINDS; kind++)
            free(subjects[i].families[kind]);
        free(subjects[i].baselines);
    }
    free(subjects);
    free(histories);
    matches_free(&matches);
    view_free(&view);
    return answer;
}
