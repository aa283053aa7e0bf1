#include "pure/judge/program/recommend.h"

#include <math.h>
#include <stdlib.h>

#include "pure/report/describe.h"
#include "pure/report/differences.h"
#include "pure/report/view.h"
#include "shared/base/text.h"
#include "shared/base/words.h"

enum { TEXT_MAX = 1024 };
/* A gain in printed rates is doubted if it is this many times that of whole runs. */
#define CLOCK_GAP 1.5

/* A way to use one GPU, or on the CPU backend, one node. */
static bool is_candidate(const struct view *view, const struct row *row)
{
    return row->status == ROW_OK && (view->on_gpu ? row->gpus == 1 : row->nodes == 1) &&
           !row->never_used_gpu;
}

/* Fewer ranks; then multi, single and MPS in that order; then a looser limit and fewer streams. */
static bool is_simpler(const struct row *a, const struct row *b)
{
    static const char *const modes[] = {"multi", "single", "mps", NULL};
    const int keys[] = {a->ranks - b->ranks,
                        text_index(modes, a->mode) - text_index(modes, b->mode),
                        (a->mps_percentage > 0) - (b->mps_percentage > 0),
                        b->mps_percentage - a->mps_percentage, a->streams - b->streams};
    return first_difference(keys, COUNT_OF(keys)) < 0;
}

struct choice {
    int candidates;
    const struct row *one;     /* the simplest of all */
    const struct row *fastest; /* by its figure, which may be luck */
    const struct row *chosen;
};

static bool beats(const struct view *view, const struct row *row, const struct row *one)
{
    return is_candidate(view, row) && rows_difference(row, one).kind == DIFFERENCE_FASTER;
}

static bool loses_to_fewer(const struct view *view, const struct row *row)
{
    for (const struct row *other = view->rows; other < view->rows + view->row_count; other++)
        if (is_candidate(view, other) && other->ranks < row->ranks &&
            (1 + SMALLEST_DIFFERENCE) * other->value >= row->value)
            return true;
    return false;
}

/* A mode or a limit has to prove its gain. More copies only have to show one, or noise would keep
 * the advice far below the best. */
static bool does_as_well(const struct view *view, const struct row *row, const struct row *best)
{
    if ((1 + SMALLEST_DIFFERENCE) * row->value >= best->value)
        return true;
    return row->ranks == best->ranks && rows_difference(row, best).kind != DIFFERENCE_SLOWER &&
           !loses_to_fewer(view, row);
}

/* Of those that clearly beat one copy, the simplest that does as well as their best. */
static struct choice choose(const struct view *view)
{
    const struct row *const end = view->rows + view->row_count;
    struct choice c = {0};
    for (const struct row *row = view->rows; row < end; row++) {
        if (!is_candidate(view, row))
            continue;
        c.candidates++;
        if (!c.one || is_simpler(row, c.one))
            c.one = row;
        if (!c.fastest || row->value > c.fastest->value)
            c.fastest = row;
    }
    const struct row *best = c.one;
    for (const struct row *row = view->rows; c.one && row < end; row++)
        if (beats(view, row, c.one) && row->value > best->value)
            best = row;
    c.chosen = best;
    for (const struct row *row = view->rows; best != c.one && row < end; row++)
        if (beats(view, row, c.one) && does_as_well(view, row, best) && is_simpler(row, c.chosen))
            c.chosen = row;
    return c;
}

/* "4 copies on each GPU under MPS". */
static void add_setting(const struct view *view, const struct row *row, char *text)
{
    const bool single = row_in_mode(row, "single");
    if (single || row->ranks == 1)
        text_append(text, TEXT_MAX, "1 copy");
    else
        text_append(text, TEXT_MAX, "%d copies", row->ranks);
    if (view->on_gpu)
        text_append(text, TEXT_MAX, " on each GPU");
    else
        text_append(text, TEXT_MAX, " on %d core%s", row->cores, text_plural(row->cores));
    if (single)
        text_append(text, TEXT_MAX, " that does the work of %d", row->ranks);
    if (row_in_mode(row, "mps"))
        text_append(text, TEXT_MAX, " under MPS");
    if (row->mps_percentage)
        text_append(text, TEXT_MAX, " with %d%% of the threads", row->mps_percentage);
    if (row->streams > 1)
        text_append(text, TEXT_MAX, " with %d streams", row->streams);
}

/* False if the clock does not bear it out. */
static bool describe_gain(const struct view *view, struct choice c, char *text)
{
    const bool several = json_int(json_member(c.chosen->json, "program"), "copies") > 1;
    const double gain = c.chosen->value / c.one->value;
    add_setting(view, c.chosen, text);
    text_append(text, TEXT_MAX, " give%s %.*f times the throughput of one", several ? "" : "s",
                gain < 1.5 ? 2 : 1, gain);
    if (!view->on_gpu)
        text_append(text, TEXT_MAX, " copy on %d core%s", c.one->cores, text_plural(c.one->cores));
    const double longer = c.chosen->copy_seconds / c.one->copy_seconds;
    text_append(text, TEXT_MAX, "; %s takes ", several ? "each" : "it");
    if (fabs(longer - 1) < SMALLEST_DIFFERENCE)
        text_append(text, TEXT_MAX, "about as long.");
    else
        text_append(text, TEXT_MAX, "%.1f times as long.", longer);

    const double by_clock = c.chosen->ranks / longer;
    if (gain < CLOCK_GAP * by_clock)
        return true;
    text_append(text, TEXT_MAX,
                " But by the clock, whole runs gain only %.1f times: check that the timed part is "
                "most of the program's time on the GPU.",
                by_clock);
    return false;
}

static bool tried_mps(const struct view *view)
{
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++)
        if (is_candidate(view, row) && row_in_mode(row, "mps"))
            return true;
    return false;
}

/* False if the advice comes with a doubt. */
static bool describe(const struct view *view, struct choice c, char *text)
{
    const enum difference_kind kind = rows_difference(c.fastest, c.chosen).kind;
    const double ratio = c.fastest->value / c.chosen->value;
    const bool unclear = ratio > 1 + SMALLEST_DIFFERENCE && kind != DIFFERENCE_FASTER;
    bool borne_out = true;
    if (c.chosen != c.one) {
        borne_out = describe_gain(view, c, text);
    } else {
        text_append(text, TEXT_MAX, "Stay with ");
        add_setting(view, c.one, text);
        if (c.candidates == 1)
            text_append(text, TEXT_MAX, ": no more fit.");
        else if (unclear)
            text_append(text, TEXT_MAX, " for now.");
        else
            text_append(text, TEXT_MAX, ": nothing that was tried gave more.");
    }
    if (unclear) {
        text_append(text, TEXT_MAX, " With ");
        add_setting(view, c.fastest, text);
        text_append(text, TEXT_MAX, " it seemed %s, but %s to tell: raise --time.",
                    describe_ratio(ratio).text,
                    kind == DIFFERENCE_TOO_SHORT ? "the run was too short"
                                                 : "the machine was too noisy");
    } else if (tried_mps(view) && !row_in_mode(c.chosen, "mps")) {
        text_append(text, TEXT_MAX, " MPS did no better.");
    }
    return borne_out && !unclear;
}

/* An option of the run that exec needs too. */
static void pass_on(const struct view *view, const char *flag, const char *usual,
                    struct words *words)
{
    const char *value = json_text(json_member(json_member(view->json, "run"), "options"), flag + 2);
    if (*value && strcmp(value, usual) != 0) {
        words_add(words, flag);
        words_add(words, value);
    }
}

static struct words command_for(const struct view *view, const struct row *row)
{
    const bool single = row_in_mode(row, "single");
    struct words own = words_from_json(json_member(view->program, "command")), all = {0};
    words_replace(&own, PLACEHOLDER_RANKS, single ? row->ranks : 1);
    words_replace(&own, PLACEHOLDER_STREAMS, row->streams);
    words_add_all(&all, (char *[]){"gpubench", "exec", "--np", NULL});
    words_add_number(&all, (single ? 1 : row->ranks) *
                               (view->on_gpu ? json_int(view->program, "node_gpus") : 1));
    /* The site's daemon holds the GPU, so a private one could not. Copies join it by themselves. */
    const bool site = json_is(json_member(row->json, "mps"), "daemon", "site");
    if (row_in_mode(row, "mps") && !site) {
        words_add(&all, "--mps");
        pass_on(view, "--mps-memory-limit", "", &all);
    }
    if (row->mps_percentage && !site) {
        words_add(&all, "--mps-thread-percentage");
        words_add_number(&all, row->mps_percentage);
    }
    pass_on(view, "--backend", "auto", &all);
    pass_on(view, "--devices", "", &all);
    pass_on(view, "--bind", "auto", &all);
    if (words_mention(&own, PLACEHOLDER_RANK))
        words_add(&all, "--replace-rank");
    words_add(&all, "--");
    if (row->mps_percentage && site) {
        char limit[64];
        TEXT_SET(limit, "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=%d", row->mps_percentage);
        words_add_all(&all, (char *[]){"env", limit, NULL});
    }
    words_add_all(&all, own.items);
    words_free(&own);
    return all;
}

static bool ran_out_of_memory(const struct view *view)
{
    for (const struct row *row = view->rows; row < view->rows + view->row_count; row++)
        if (row->ranks == 2 && *row->limit && strcmp(row->limit, "timeout") != 0)
            return true;
    return false;
}

cJSON *recommend(const cJSON *report)
{
    struct view view = view_make(report);
    const struct choice c = choose(&view);
    cJSON *out = NULL;
    if (view.status == REPORT_OK && c.one && c.one->ranks == 1 &&
        (c.candidates > 1 || ran_out_of_memory(&view))) {
        char text[TEXT_MAX] = "";
        struct words command = command_for(&view, c.chosen);
        out = cJSON_CreateObject();
        json_add_text(out, "id", c.chosen->id);
        json_add_text(out, "baseline", c.one->id);
        json_add_figure(out, "throughput", c.chosen->value / c.one->value);
        json_add_figure(out, "time_each", c.chosen->copy_seconds / c.one->copy_seconds);
        cJSON_AddBoolToObject(out, "clear", describe(&view, c, text));
        json_add_text(out, "text", text);
        cJSON_AddItemToObject(out, "command", words_to_json(&command));
        words_free(&command);
    }
    view_free(&view);
    return out;
}
