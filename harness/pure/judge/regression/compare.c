/* A verdict for each result. */
#include "pure/judge/regression/compare.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/judge/regression/noise.h"
#include "pure/report/describe.h"
#include "pure/report/format.h"
#include "pure/report/match.h"
#include "shared/base/statistics.h"
#include "shared/base/text.h"

enum { ANSWER_VERSION = 1 };

/* Between runs, where there is one baseline. */
#define CPU_DEVIATION 0.05
#define GPU_DEVIATION 0.03
/* A result is not "the same" while its interval reaches down to this. */
#define WORST_SAME (-0.5)

struct judging {
    const struct compare_options *options;
    int baseline_count;
    bool other_hardware;
};

/* What is known of one id. */
struct history {
    const cJSON *current;  /* NULL if the run lacks it */
    const cJSON *previous; /* the newest that a baseline measured, or NULL */
    bool expected;
    struct subject *subject; /* NULL unless both sides have a rate in one unit */
};

static bool is_measured(const cJSON *result)
{
    return json_is(result, "status", "ok");
}

static const struct run *on_other_hardware(const struct runs *baselines, const cJSON *current)
{
    const struct description hardware = describe_hardware(current);
    for (int i = 0; i < baselines->count; i++)
        if (strcmp(describe_hardware(baselines->items[i].report).text, hardware.text) != 0)
            return &baselines->items[i];
    return NULL;
}

enum status compare_check(const struct runs *baselines, const cJSON *current,
                          const struct compare_options *options)
{
    const struct run *other = on_other_hardware(baselines, current);
    if (other && !options->other_hardware)
        return FAIL(STATUS_USAGE,
                    "the baseline %s is from %s, and this run from %s.\nNext: take a baseline on "
                    "this hardware, or add --allow-different-hardware.",
                    other->path, describe_hardware(other->report).text,
                    describe_hardware(current).text);
    const cJSON *result = NULL;
    for (int i = 0; i < baselines->count; i++)
        cJSON_ArrayForEach (result, json_member(baselines->items[i].report, "results"))
            if (is_measured(result))
                return STATUS_OK;
    return FAIL(STATUS_USAGE, "the baseline %s has no measured result to compare with",
                runs_newest(baselines)->path);
}

static struct reading read_result(const cJSON *result)
{
    const cJSON *list = json_member(result, "samples"), *sample = NULL;
    double *samples = allocate((size_t)cJSON_GetArraySize(list), sizeof *samples);
    int count = 0, rounds = json_int(result, "rounds");
    cJSON_ArrayForEach (sample, list)
        samples[count++] = sample->valuedouble;
    if (rounds < 1 || count % rounds)
        rounds = count > 0 && count < ROUNDS ? count : ROUNDS;
    /* Against the samples' own median, in case someone has edited only the value. */
    const double level = log(json_number(result, "value")), middle = median(samples, count);
    double best = 0, next = 0;
    for (int each = count / rounds, i = 0; i < count; i += each) {
        double rate = 0;
        for (int j = i; j < i + each; j++)
            rate = fmax(rate, samples[j]);
        next = fmax(next, fmin(best, rate));
        best = fmax(best, rate);
    }
    free(samples);
    return (struct reading){level, level + log(best / middle), next ? log(best / next) : 0};
}

/* An id names the work as far as its size, and then the setting. */
static void name_families(const char *id, struct subject *subject)
{
    const char *setting = strchrnul(strchrnul(id, '='), '/');
    subject->families[FAMILY_SETTING] = duplicate(setting);
    subject->families[FAMILY_WORK] = duplicate(id);
    subject->families[FAMILY_WORK][setting - id] = '\0';
}

/* Fills `subject` only if the history points to it. */
static struct history trace(const struct judging *judging, struct match match,
                            struct subject *subject)
{
    const struct sighting *last = &match.sightings[match.count - 1];
    struct history history = {last->run == judging->baseline_count ? last->result : NULL};
    struct reading *readings = allocate((size_t)match.count, sizeof *readings);
    int measured = 0, comparable = 0;
    for (int i = 0; i < match.count - (history.current != NULL); i++) {
        const cJSON *result = match.sightings[i].result;
        if (!is_measured(result))
            continue;
        history.previous = result;
        history.expected = 2 * ++measured >= judging->baseline_count ||
                           match.sightings[i].run == judging->baseline_count - 1;
        if (is_measured(history.current) &&
            json_is(result, "unit", json_text(history.current, "unit")))
            readings[comparable++] = read_result(result);
    }
    if (comparable) {
        *subject = (struct subject){{0}, readings, read_result(history.current), comparable};
        name_families(json_text(history.current, "id"), subject);
        history.subject = subject;
    } else {
        free(readings);
    }
    return history;
}

static void set_verdict(cJSON *out, const char *verdict, bool failed, const char *reason)
{
    json_add_text(out, "verdict", verdict);
    cJSON_AddBoolToObject(out, "failed", failed);
    json_add_text(out, "reason", reason);
}

static void judge_rate(cJSON *out, const struct subject *s, const struct compare_options *options)
{
    /* Rounding must not take a change of exactly the threshold beyond it. */
    const double threshold = options->threshold_percent / 100, beyond = threshold + 1e-9;
    const double change = expm1(s->current.level - s->centre);
    const double between_best = s->current.best - s->best_centre;
    const double low = fmin(change, expm1(between_best - s->margin));
    const double high = fmax(change, expm1(between_best + s->margin));
    /* The best round has to fall by the margin, and the median lies this much further down. */
    const double gap = fmax(0, between_best - (s->current.level - s->centre));
    const double visible = fmax(threshold, -expm1(-s->margin - gap));
    char reason[160];
    if (change < -beyond && high < 0) {
        TEXT_SET(reason, "%.1f%% slower, and at least %.1f%%", -100 * change, -100 * high);
        set_verdict(out, "slower", true, reason);
    } else if (change > beyond && low > 0) {
        set_verdict(out, "faster", false, NULL);
    } else if (fabs(change) <= beyond && low > WORST_SAME) {
        set_verdict(out, "same", false, NULL);
    } else {
        TEXT_SET(reason, "noise leaves anything from %+.1f%% to %+.1f%% open", 100 * low,
                 100 * high);
        set_verdict(out, "inconclusive", options->strict && change <= beyond, reason);
    }
    json_add_figure(out, "baseline", exp(s->centre));
    json_add_count(out, "baselines", s->count);
    json_add_figure(out, "change", fabs(change) < 1e-12 ? 0 : change);
    json_add_figure(out, "low", low);
    json_add_figure(out, "high", high);
    json_add_figure(out, "smallest_visible", visible);
}

static void judge_without_rate(cJSON *out, const struct judging *judging, struct history history)
{
    const cJSON *current = history.current;
    char reason[FAILURE_TEXT_MAX];
    if (!current)
        TEXT_SET(reason, "this run has no such result");
    else if (is_measured(current))
        TEXT_SET(reason, "it is in %s, and the baseline in %s", json_text(current, "unit"),
                 json_text(history.previous, "unit"));
    else
        TEXT_SET(reason, "%s: %s", json_text(current, "status"), json_text(current, "reason"));

    if (is_measured(current) && !history.previous)
        set_verdict(out, "new", false, "no baseline has it");
    else if (current && !is_measured(current) && !json_is(current, "status", "skipped"))
        set_verdict(out, json_is(current, "status", "wrong") ? "wrong" : "missing", true, reason);
    else if (history.expected && (current || !judging->other_hardware))
        set_verdict(out, "missing", true, reason);
    else
        set_verdict(out, "unmatched", false, reason);
    json_add_figure(out, "baseline", json_number(history.previous, "value"));
}

static void add_result(cJSON *list, const struct judging *judging, struct history history)
{
    const cJSON *result = history.current ? history.current : history.previous;
    if (!history.previous && (!result || json_is(result, "status", "skipped")))
        return; /* it has never run */
    cJSON *out = json_add_object(list, NULL);
    json_add_text(out, "id", json_text(result, "id"));
    json_add_text(out, "label", describe_result(result).text);
    json_add_text(out, "unit", json_text(result, "unit"));
    json_add_figure(out, "value",
                    is_measured(history.current) ? json_number(result, "value") : NAN);
    if (history.subject)
        judge_rate(out, history.subject, judging->options);
    else
        judge_without_rate(out, judging, history);
}

static void add_run(cJSON *out, const struct run *run)
{
    json_add_text(out, "path", run->path);
    json_add_text(out, "when", report_when(run->report));
}

cJSON *compare_runs(const struct runs *baselines, const struct run *current,
                    const struct compare_options *options)
{
    const struct judging judging = {options, baselines->count,
                                    on_other_hardware(baselines, current->report) != NULL};
    struct matches matches = matches_make(baselines, current->report);
    struct history *histories = allocate((size_t)matches.count, sizeof *histories);
    struct subject *subjects = allocate((size_t)matches.count, sizeof *subjects);
    int compared = 0;
    for (int i = 0; i < matches.count; i++) {
        histories[i] = trace(&judging, matches.items[i], &subjects[compared]);
        compared += histories[i].subject != NULL;
    }
    const bool given = options->noise_percent > 0;
    const double deviation = given ? options->noise_percent / 100
                             : json_is(current->report, "backend", "cuda") ? GPU_DEVIATION
                                                                           : CPU_DEVIATION;
    noise_estimate(subjects, compared, deviation, given);

    cJSON *answer = cJSON_CreateObject();
    json_add_count(answer, "schema_version", ANSWER_VERSION);
    json_add_figure(answer, "threshold", options->threshold_percent / 100);
    cJSON_AddBoolToObject(answer, "strict", options->strict);
    json_add_text(answer, "noise", given ? "given" : baselines->count > 1 ? "measured" : "assumed");
    json_add_figure(answer, "deviation", given || baselines->count == 1 ? deviation : NAN);
    add_run(json_add_object(answer, "current"), current);
    cJSON *list = cJSON_AddArrayToObject(answer, "baselines");
    for (int i = 0; i < baselines->count; i++)
        add_run(json_add_object(list, NULL), &baselines->items[i]);
    compare_add_changes(answer, baselines, current->report);
    list = cJSON_AddArrayToObject(answer, "results");
    for (int i = 0; i < matches.count; i++)
        add_result(list, &judging, histories[i]);
    compare_conclude(answer, baselines, current->report);

    for (int i = 0; i < compared; i++) {
        for (int kind = 0; kind < FAMILY_KINDS; kind++)
            free(subjects[i].families[kind]);
        free(subjects[i].baselines);
    }
    free(subjects);
    free(histories);
    matches_free(&matches);
    return answer;
}
