/* With no sweep given: finds how many copies a GPU should have, and whether under MPS. Each step is
 * decided from first rounds; the other rounds follow once the search is over. */
#include <math.h>

#include "rank/plan/program.h"
#include "rank/program/limits.h"
#include "rank/program/rounds.h"
#include "shared/base/statistics.h"

struct search {
    struct program *program;
    struct plan *plan;
    bool failed; /* then the same would happen at every further step */
};

/* 0 unless it was measured. A trial with no result stands for one that the plan lacks. */
static double rate_of(struct trial t)
{
    return t.result ? result_rate(t.result) : 0;
}

static struct trial take(struct search *search, int index)
{
    const struct trial t = trial_of(search->program, index);
    if (search->failed || !t.m->dormant)
        return t;
    search->plan->items[index].dormant = false;
    const bool adds_copies = t.m->layout->packed && t.m->mode != MODE_SINGLE;
    if (t.result->status == RESULT_PENDING && !(adds_copies && skip_if_too_many(&t)))
        take_round(&t);
    search->failed = record_status(search->program->session->record) != STATUS_OK;
    return t;
}

static struct trial take_on_one_gpu(struct search *search, enum mode mode, int ranks,
                                    int percentage)
{
    for (int i = 0; i < search->plan->count; i++) {
        const struct measurement *m = &search->plan->items[i];
        if (m->mode == mode && m->lanes == ranks && m->usage.devices == 1 &&
            m->mps_thread_percentage == percentage)
            return take(search, i);
    }
    return (struct trial){0};
}

/* Doubles the copies while they fit and it pays. Gives the fastest of those tried, or no result. */
static struct trial raise_copies(struct search *search, struct trial one, enum mode mode,
                                 int percentage)
{
    struct trial best = {0};
    for (int copies = 2; copies <= SEARCH_COPIES_MAX; copies *= 2) {
        struct trial next = take_on_one_gpu(search, mode, copies, percentage);
        const bool too_many = next.result && next.result->copies.limit;
        for (int fewer = copies - 1; too_many && fewer > copies / 2 && next.result->copies.limit;
             fewer--) {
            next = take_on_one_gpu(search, mode, fewer, percentage);
            /* Only the first count that was too many is worth showing. */
            search->plan->items[next.m - search->plan->items].dormant |=
                next.result->copies.limit != NULL;
        }
        const double before = fmax(rate_of(one), rate_of(best));
        if (rate_of(next) > rate_of(best))
            best = next;
        if (too_many || rate_of(next) < (1 + SMALLEST_DIFFERENCE) * before)
            break;
    }
    return best;
}

static void share_one_gpu(struct search *search, struct trial one)
{
    const struct options *options = search->plan->options;
    const struct trial multi = raise_copies(search, one, MODE_MULTI, 0);
    const struct trial mps =
        raise_copies(search, one, MODE_MPS, list_largest(&options->mps_thread_percentages));
    if (mps.result) {
        const struct int_list limits = program_percentages(options, mps.m->lanes);
        for (int i = 0; i < limits.count; i++)
            take_on_one_gpu(search, MODE_MPS, mps.m->lanes, limits.values[i]);
        take_on_one_gpu(search, MODE_MULTI, mps.m->lanes, 0); /* to compare it with */
    }
    const struct trial best = rate_of(mps) > rate_of(multi) ? mps : multi;
    take_on_one_gpu(search, MODE_SINGLE, best.result ? best.m->lanes : 2, 0);
}

void program_search(struct program *program, struct plan *plan)
{
    struct search search = {.program = program, .plan = plan};
    const bool on_gpu = plan->spread->backend == BACKEND_CUDA;
    struct trial one = take(&search, 0); /* the plan starts with the fewest ranks in mode multi */
    if (one.m->skip[0])                  /* an exclusive GPU that the site's MPS server holds */
        one = take_on_one_gpu(&search, MODE_MPS, 1,
                              list_largest(&plan->options->mps_thread_percentages));
    if (!one.result || one.result->status != RESULT_OK ||
        (one.result->copies.gpu_known && !one.result->copies.gpu_used))
        return;
    for (int i = 0; i < plan->count; i++) {
        const struct measurement *m = &plan->items[i];
        const bool widest_single = !on_gpu && m->lanes > 1 && m->lanes == plan->spread->count;
        if (m->layout == plan->spread && (m->mode == MODE_MULTI || widest_single))
            take(&search, i);
    }
    if (program_most_sharers(plan->options, plan->spread->backend))
        share_one_gpu(&search, one);
}
