/* gpubench train: inputs, plan, chunks of steps, report. */
#include "rank/commands/train/train.h"

#include <inttypes.h>

#include "pure/render/terminal.h"
#include "rank/commands/train/folder.h"
#include "rank/commands/train/loop.h"
#include "rank/plan/training.h"
#include "shared/base/files.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

struct training {
    struct runner runner;
    struct inputs inputs;
    struct history history;
    int lock_fd;
};

static void on_signal(int number)
{
    loop_stop_signal = number;
}

static void stop_on(int number, int flags)
{
    sigaction(number, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART | flags},
              NULL);
}

static void annotate(struct runner *runner, cJSON *report, bool finished)
{
    history_report(runner->context, runner->plan.items, report);
    if (finished && runner->verdict != STATUS_OK)
        cJSON_ReplaceItemInObject(report, "status", cJSON_CreateString("failed"));
}

static void print(struct runner *runner, const cJSON *report)
{
    (void)runner;
    print_training(report);
}

static void announce_file(const struct data *data)
{
    if (data->path)
        log_message("--%s %s: %" PRIu64 " tokens, read as %s", data->use, data->path,
                    data->layout.count, data->read_as);
}

static void announce(const struct measurement *m, const struct inputs *inputs)
{
    char name[sizeof m->train.lineage.name];
    TEXT_SET(name, "%s", m->train.lineage.name);
    if (!name[0])
        gpt_name(m->train.shape, name, sizeof name);
    announce_file(&inputs->data);
    announce_file(&inputs->eval);
    log_message("%s, %.4g M parameters, %s; %.0f sequence%s of %d tokens a step, %d at a time%s%s",
                name, 1e-6 * (double)gpt_parameters(m->train.shape), dtype_names[m->dtype],
                m->train.recipe.batch, text_plural((int)m->train.recipe.batch),
                m->train.shape.context, m->train.micro_batch,
                m->transport ? "; gradients go by " : "",
                m->transport ? transport_names[m->transport] : "");
}

static enum status add_tokenizer(const struct training *t, const char *folder)
{
    if (tokenizer_files_write(&t->inputs.language.files, folder) != STATUS_OK)
        return FAIL(STATUS_ENVIRONMENT, "cannot save the tokenizer in %s: %s", folder,
                    failure_text());
    return STATUS_OK;
}

static enum status train_stages(struct training *t, struct job_start *start)
{
    const struct options *options = &start->arguments.options;
    const struct cluster *cluster = &start->cluster;
    const char *folder = options->train.checkpoint;
    const bool root = cluster->rank == 0, saves = *folder, resumes = options->train.resume;
    struct runner *runner = &t->runner;
    TRY(runner_place(runner, start, NULL));
    TRY(inputs_check_options(&options->train));
    TRY(cluster_agree(cluster,
                      root && resumes ? folder_take_to_resume(folder, &t->lock_fd) : STATUS_OK));
    TRY(inputs_resolve(start, &t->inputs));
    TRY(plan_only_training(options, &start->setup.spread, &t->inputs.task, &runner->plan));
    TRY(inputs_scan(start, &t->inputs));
    TRY(cluster_agree(cluster, root && saves && !resumes ? folder_take_new(folder, &t->lock_fd)
                                                         : STATUS_OK));
    if (resumes) /* --tokenizer adds its files at once, since there may be no step left to save */
        TRY(cluster_agree(cluster, root ? add_tokenizer(t, folder) : STATUS_OK));
    t->history = (struct history){
        .options = &options->train, .inputs = &t->inputs, .eval_loss = NAN, .checkpoint_step = -1};
    TRY(runner_begin(runner));
    if (root)
        announce(runner->plan.items, &t->inputs);
    if (saves) { /* a second one ends the process at once */
        stop_on(SIGTERM, (int)SA_RESETHAND);
        stop_on(SIGINT, (int)SA_RESETHAND);
    }
    runner->verdict = loop_train(runner, &t->history, &t->lock_fd);
    return runner_finish(runner);
}

static enum status train_job(struct job_start *start)
{
    struct training t = {.runner = {.annotate = annotate, .print = print}, .lock_fd = -1};
    t.runner.context = &t.history;
    const enum status status = train_stages(&t, start);
    runner_close(&t.runner);
    history_free(&t.history);
    inputs_free(&t.inputs);
    file_close(&t.lock_fd);
    return status;
}

enum status train_main(const struct invocation *invocation)
{
    stop_on(SIGUSR1, 0);
    const enum status status = with_job(invocation, train_job);
    if (loop_stop_signal == SIGTERM || loop_stop_signal == SIGINT)
        raise(loop_stop_signal); /* whoever sent it should see that it worked */
    return status;
}
