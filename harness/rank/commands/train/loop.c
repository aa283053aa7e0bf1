#include "rank/commands/train/loop.h"

#include <stdlib.h>

#include "rank/cluster/driver.h"
#include "rank/commands/train/folder.h"
#include "shared/base/clock.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

/* Short enough to save within the second that mpirun leaves after SIGTERM. */
#define CHUNK_SECONDS 0.25
#define PROGRESS_SECONDS 2.0
#define REPORT_SECONDS 10.0
/* A checkpoint's last write and its sync may be this slow without being a hang. */
#define DISK_BYTES_PER_SECOND 2e7
enum { CHECKPOINT_STEPS = 1000, CHECKPOINT_BYTES_PER_WEIGHT = 12, SAMPLE_TOKENS = 32 };

volatile sig_atomic_t loop_stop_signal;

struct loop {
    struct runner *runner;
    struct history *history;
    const struct train_options *options;
    const struct measurement *m;
    struct result *result;
    struct driver driver;
    bool root;
    int *lock_fd;
    int step, saved_step, tried_step;
    double step_seconds, said, reported;
};

static bool order_on_file(struct loop *l, enum phase phase, const char *path, double seconds)
{
    struct order order = {.phase = phase, .seconds = seconds};
    TEXT_SET(order.path, "%s", path);
    return driver_order(&l->driver, order);
}

static bool order_on_data(struct loop *l, enum phase phase, const struct data *data)
{
    struct order order = {.phase = phase, .layout = data->layout};
    TEXT_SET(order.path, "%s", data->tokens_path);
    return driver_order(&l->driver, order);
}

static bool start(struct loop *l)
{
    const struct train_options *o = l->options;
    if (!driver_open(&l->driver, &l->runner->session, l->m))
        return false;
    if (o->data[0] && !order_on_data(l, PHASE_OPEN_DATA, &l->history->inputs->data))
        return false;
    if (o->resume && !order_on_file(l, PHASE_RESUME, o->checkpoint, 0))
        return false;
    if (!o->resume && o->init[0] && !order_on_file(l, PHASE_LOAD_WEIGHTS, o->init, 0))
        return false;
    if (inputs_confirm(l->runner->start, l->history->inputs) != STATUS_OK)
        return driver_give_up(&l->driver, PHASE_RESUME, failure_text());
    if (!driver_check(&l->driver, false, 0))
        return false;
    if (l->root) /* they have no step yet, but say which attention the lanes chose */
        result_add_sums(l->result, l->m, l->driver.answers);
    return true;
}

static int checkpoint_steps(const struct loop *l)
{
    return l->options->checkpoint_every ? l->options->checkpoint_every : CHECKPOINT_STEPS;
}

static int chunk_steps(const struct loop *l)
{
    double steps = l->step_seconds > 0 ? ceil(CHUNK_SECONDS / l->step_seconds) : 1;
    steps = fmin(fmin(steps, STEPS_KEPT), l->m->train.recipe.steps - l->step);
    if (l->options->checkpoint[0])
        steps = fmin(steps, checkpoint_steps(l) - l->step % checkpoint_steps(l));
    if (l->options->eval_every)
        steps = fmin(steps, l->options->eval_every - l->step % l->options->eval_every);
    return (int)steps;
}

static void show_progress(struct loop *l, double rate)
{
    const double now = clock_seconds(), steps = l->m->train.recipe.steps;
    if (now - l->said >= PROGRESS_SECONDS || l->step == steps) {
        log_message("step %d of %.0f: loss %.4f, %.0f tokens/s", l->step, steps,
                    l->history->losses[l->history->loss_count - 1], rate);
        l->said = now;
    }
    if (now - l->reported >= REPORT_SECONDS) {
        history_make_samples(l->history, l->result);
        runner_save_progress(l->runner);
        l->reported = now;
    }
}

static bool run_chunk(struct loop *l)
{
    const struct measurement *m = l->m;
    const int steps = chunk_steps(l);
    /* The first step loads kernels and touches memory, so it counts only if it is the only one. */
    const bool counts = l->step_seconds > 0 || l->step + steps == m->train.recipe.steps;
    const struct order order = {
        .phase = PHASE_MEASURE, .steps = (uint64_t)steps, .seconds = steps * l->step_seconds};
    if (!driver_order(&l->driver, order))
        return false;
    const double seconds = l->driver.seconds;
    const double tokens = steps * m->train.recipe.batch * m->train.shape.context;
    if (l->root && counts)
        result_add_figures(l->result, m, l->driver.timed, 0, false);
    const bool sound = driver_check(&l->driver, false, 0);
    if (l->root && (sound || l->driver.fault.outcome == RESULT_WRONG))
        history_add_losses(l->history, &driver_first_reply(&l->driver)->losses);
    if (!sound)
        return false;
    l->step += steps;
    l->step_seconds = seconds / steps;
    if (l->root && counts) {
        result_add_sums(l->result, m, l->driver.answers);
        history_add_chunk(l->history, tokens, seconds);
    }
    if (l->root)
        show_progress(l, tokens / seconds);
    return true;
}

static void say_unsaved(struct loop *l, const char *cause)
{
    const char *folder = l->options->checkpoint;
    char text[FAILURE_TEXT_MAX];
    TEXT_SET(text, "cannot save step %d in %s: %s", l->step, folder, cause);
    if (l->saved_step >= 0) {
        const bool whole = folder_holds_step(folder, l->saved_step);
        TEXT_ADD(text, "; the checkpoint of step %d is %s", l->saved_step,
                 whole ? "whole" : "gone");
        l->history->checkpoint_step = whole ? l->saved_step : -1;
    }
    log_message("%s", text);
    json_add_text(l->runner->record.notes, NULL, text);
}

/* Rank 0's part of a save. The tokenizer comes first, so that no model lies there without it. */
static enum status prepare_folder(struct loop *l)
{
    TRY(folder_keep(l->options->checkpoint, l->lock_fd));
    return tokenizer_files_write(&l->history->inputs->language.files, l->options->checkpoint);
}

/* False if a lane failed. Training goes on after a full disk, which may have room later. */
static bool save(struct loop *l)
{
    const char *folder = l->options->checkpoint;
    const double bytes = CHECKPOINT_BYTES_PER_WEIGHT * (double)gpt_parameters(l->m->train.shape);
    if (!folder[0] || l->step == l->tried_step)
        return true;
    l->tried_step = l->step;
    const enum status kept = l->root ? prepare_folder(l) : STATUS_OK;
    if (cluster_agree(&l->runner->start->cluster, kept) != STATUS_OK) {
        if (l->root)
            say_unsaved(l, failure_text());
        return true;
    }
    if (!order_on_file(l, PHASE_SAVE, folder, bytes / DISK_BYTES_PER_SECOND))
        return false;
    if (!l->driver.answers[0].unsaved)
        l->history->checkpoint_step = l->saved_step = l->step;
    else if (l->root)
        say_unsaved(l, driver_first_reply(&l->driver)->text);
    return true;
}

static bool asked_to_stop(struct loop *l)
{
    static const struct {
        int number;
        const char *name;
    } signals[] = {{SIGUSR1, "SIGUSR1"}, {SIGINT, "SIGINT"}, {SIGTERM, "SIGTERM"}};
    const unsigned all =
        cluster_combine(&l->runner->start->cluster, 1U << loop_stop_signal, clock_seconds());
    for (int i = 0; i < COUNT_OF(signals); i++)
        if (all >> signals[i].number & 1)
            l->history->stopped_by = signals[i].name;
    return l->history->stopped_by != NULL;
}

static bool evaluate(struct loop *l)
{
    const bool done = order_on_data(l, PHASE_EVALUATE, &l->history->inputs->eval);
    double sum = 0;
    for (int i = 0; i < l->m->lanes; i++)
        sum += l->driver.answers[i].loss_sum;
    const double loss = done ? sum / (double)l->history->inputs->eval_tokens : NAN;
    if (done || l->driver.fault.outcome == RESULT_WRONG)
        history_add_evaluation(l->history, l->step, loss);
    if (l->step >= l->m->train.recipe.steps)
        l->history->eval_loss = loss;
    if (done && l->root && l->options->eval_every)
        log_message("step %d: evaluation loss %.4f", l->step, loss);
    return done;
}

static bool evaluation_is_due(const struct loop *l)
{
    const int every = l->options->eval_every;
    return every && l->step % every == 0;
}

/* Greedy: each token is the likeliest one after the last of those before it. */
static bool sample(struct loop *l)
{
    const struct inputs *inputs = l->history->inputs;
    const struct token_list *prompt = &inputs->prompt;
    struct token_list *more = &l->history->sample;
    const size_t wanted = l->options->sample_tokens ? l->options->sample_tokens : SAMPLE_TOKENS;
    while (more->count < wanted) {
        if (asked_to_stop(l))
            return true;
        struct order order = {.phase = PHASE_PREDICT};
        const size_t all = prompt->count + more->count;
        const size_t seen = smaller(l->m->train.shape.context, COUNT_OF(order.recent.tokens));
        for (size_t i = all - smaller(all, seen); i < all; i++)
            order.recent.tokens[order.recent.count++] =
                i < prompt->count ? prompt->ids[i] : more->ids[i - prompt->count];
        if (!driver_order(&l->driver, order))
            return false;
        if (l->driver.answers[0].next_token == language_end_of_text(&inputs->language))
            break;
        token_list_add(more, l->driver.answers[0].next_token);
    }
    l->history->sampled = true;
    return true;
}

static bool train(struct loop *l)
{
    if (!start(l))
        return false;
    l->result->mps_evidence = l->runner->session.mps_evidence;
    while (l->step < l->m->train.recipe.steps && !asked_to_stop(l)) {
        if (evaluation_is_due(l) && !evaluate(l))
            return false;
        if (!run_chunk(l) || (l->step % checkpoint_steps(l) == 0 && !save(l)))
            return false;
    }
    if (!save(l))
        return false;
    if (l->options->eval[0] && !l->history->stopped_by && !evaluate(l))
        return false;
    if (l->options->sample[0] && !l->history->stopped_by && !sample(l))
        return false;
    return driver_release(&l->driver);
}

enum status loop_train(struct runner *runner, struct history *history, int *lock_fd)
{
    const int first = history->inputs->first_step, saved = history->options->resume ? first : -1;
    struct loop l = {.runner = runner,
                     .history = history,
                     .options = history->options,
                     .m = runner->plan.items,
                     .result = runner->record.results,
                     .root = runner->start->cluster.rank == 0,
                     .lock_fd = lock_fd,
                     .step = first,
                     .saved_step = saved,
                     .tried_step = saved,
                     .reported = clock_seconds()};
    history->checkpoint_step = saved;

    const bool good = train(&l), refused = !good && l.driver.fault.outcome == RESULT_SKIPPED;
    if (!good) {
        if (l.root)
            log_message("%s", l.driver.fault.text);
        result_end(l.result, &l.driver.fault);
    } else if (l.root && history->chunk_count == 0) {
        const struct fault untimed = fault_skipped(PHASE_MEASURE, "no step was timed");
        result_end(l.result, &untimed);
    }
    history_make_samples(history, l.result);
    driver_close(&l.driver);
    session_stop(&runner->session, STOP_IN_ORDER);
    const bool unsaved = good && l.options->checkpoint[0] && l.saved_step != l.step;
    return refused || unsaved ? STATUS_ENVIRONMENT : STATUS_OK;
}
