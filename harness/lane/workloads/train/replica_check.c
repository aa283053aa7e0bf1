/* Checking the replicas against each other. Each fills its own row of a table of zeros, so that the
 * sum of the tables shows every row to all of them. */
#include <inttypes.h>

#include "kernels/optimizer.h"
#include "lane/job/job.h"
#include "lane/workloads/train/trainer.h"
#include "shared/base/failure.h"

/* A float holds 16 bits of the checksum exactly. */
enum { CHECKSUM_PIECES = 4, PIECE_BITS = 16 };

struct row {
    float checksum[CHECKSUM_PIECES];
    float at_fault, saw_failure;
    float losses[STEPS_KEPT], blocked_seconds[STEPS_KEPT];
};
_Static_assert(sizeof(struct row) == CHECK_ROW_FLOATS * sizeof(float), "ranks allow for this much");

static struct row *rows_of(const struct trainer *t)
{
    return (struct row *)t->check_rows;
}

enum status trainer_sum_check_rows(struct trainer *t)
{
    struct replicas *r = &t->replicas;
    const uint64_t bytes = r->ranks * sizeof(struct row);
    double unused = 0;
    TRY(stream_upload(r->work, t->device_check_rows, t->check_rows, bytes));
    TRY(replicas_offer(r, t->device_check_rows, gpt_weight_count(t->task.shape),
                       bytes / sizeof(float)));
    TRY(replicas_finish(r, &unused));
    TRY(stream_download(r->work, t->check_rows, t->device_check_rows, bytes));
    return stream_wait(r->work);
}

static uint64_t checksum_in(const struct row *row)
{
    uint64_t sum = 0;
    for (int i = 0; i < CHECKSUM_PIECES; i++)
        sum |= (uint64_t)row->checksum[i] << i * PIECE_BITS;
    return sum;
}

static int recent_steps(const struct trainer *t)
{
    return t->recent_count < STEPS_KEPT ? (int)t->recent_count : STEPS_KEPT;
}

static enum status fill_own_row(struct trainer *t)
{
    const struct model *model = &t->model;
    const uint64_t *partials = t->partials;
    uint64_t sum = 0;
    double norm = 0;
    TRY(trainer_norm(t, STORE_WEIGHTS, &norm));
    TRY(LAUNCH(kernel_checksum, model->queue, model->stores[STORE_WEIGHTS],
               gpt_weight_count(model->shape), model->stores[STORE_PARTIALS]));
    TRY(stream_download(model->stream, t->partials, model->stores[STORE_PARTIALS],
                        PARTIAL_SUMS * sizeof *partials));
    TRY(stream_wait(model->stream));
    for (int i = 0; i < PARTIAL_SUMS; i++)
        sum += partials[i];

    memset(t->check_rows, 0, t->replicas.ranks * sizeof(struct row));
    struct row *own = &rows_of(t)[t->replicas.rank];
    for (int i = 0; i < CHECKSUM_PIECES; i++)
        own->checksum[i] = (uint16_t)(sum >> i * PIECE_BITS);
    own->at_fault = t->at_fault || !isfinite(norm);
    for (int i = 0; i < recent_steps(t); i++) {
        own->losses[i] = t->recent[i].loss;
        own->blocked_seconds[i] = t->recent[i].blocked_seconds;
        own->at_fault = own->at_fault || (!t->failed_step && !isfinite(own->losses[i]));
    }
    own->saw_failure = t->failed_step != 0;
    return STATUS_OK;
}

/* The last replica to arrive waits for nobody, so its blocked time is all communication. */
static void sum_up(const struct trainer *t, struct step_split *split, struct step_losses *losses)
{
    const struct row *rows = rows_of(t);
    *split = (struct step_split){.steps = recent_steps(t)};
    losses->count = recent_steps(t) - (t->failed_step ? t->step - t->failed_step : 0);
    for (int step = 0; step < recent_steps(t); step++) {
        const struct step_figures own = t->recent[step];
        double loss = 0, least = own.blocked_seconds;
        for (int i = 0; i < t->replicas.ranks; i++) {
            loss += rows[i].losses[step];
            least = fmin(least, rows[i].blocked_seconds[step]);
        }
        losses->values[step] = (float)(loss / t->replicas.ranks);
        split->compute_seconds += own.seconds - own.blocked_seconds;
        split->communication_seconds += least;
        split->waiting_seconds += own.blocked_seconds - least;
    }
}

static enum status judge_numbers(const struct trainer *t, int faulty, int witnesses)
{
    const int step = t->failed_step ? t->failed_step : t->step;
    if (faulty && !rows_of(t)[t->replicas.rank].at_fault)
        return STATUS_OK;
    if (faulty) {
        failure_set("its loss, gradients or weights are huge, NaN or infinite at step %d%s", step,
                    t->model.fused_attention
                        ? "; --attention unfused would rule out the fused kernels"
                        : "");
        if (faulty == t->replicas.ranks && t->task.users_recipe)
            failure_attach((struct failure){.cause = CAUSE_BLEW_UP});
        return STATUS_WRONG;
    }
    return witnesses && t->failed_step
               ? FAIL(STATUS_WRONG,
                      "the summed gradient is NaN or infinite at step %d, though each rank's own "
                      "was sound when computed again",
                      step)
               : STATUS_OK;
}

static enum status judge(const struct trainer *t)
{
    const struct row *rows = rows_of(t);
    const int ranks = t->replicas.ranks;
    const uint64_t own = checksum_in(&rows[t->replicas.rank]);
    int faulty = 0, witnesses = 0, alike = 0;
    for (int i = 0; i < ranks; i++) {
        faulty += rows[i].at_fault != 0;
        witnesses += rows[i].saw_failure != 0;
        alike += checksum_in(&rows[i]) == own;
    }
    if (faulty || witnesses)
        return judge_numbers(t, faulty, witnesses);
    if (2 * alike > ranks)
        return STATUS_OK;
    return FAIL(STATUS_WRONG,
                "its replica has diverged by step %d: the checksum of its weights, %016" PRIx64
                ", is that of only %d of the %d ranks",
                t->step, own, alike, ranks);
}

enum status trainer_check(struct trainer *t, struct step_split *split, struct step_losses *losses)
{
    TRY(fill_own_row(t));
    TRY(trainer_sum_check_rows(t));
    sum_up(t, split, losses);
    t->recent_count = 0;
    return judge(t);
}
