/* Training as a workload: a step is one update of all replicas. The train command gives the same
 * orders as a measurement does, and those with a file besides. */
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "shared/base/slow.h"
#include "shared/base/text.h"
#include "shared/protocol/workload.h"

/* Its sums: the steps, and their seconds. Each check also counts itself, and repeats what the lane
 * found when it chose its attention. */
enum {
    STEPS,
    COMPUTING,
    COMMUNICATING,
    WAITING,
    CHECKS,
    FUSED,
    DISAGREED,
    FUSED_SECONDS,
    UNFUSED_SECONDS,
    DIFFERENCE
};

static enum status check_fused(const struct task *task, const struct hardware *hardware)
{
    const struct why_not why_not = gpt_why_not_fused(task->train.shape, task->dtype);
    if (hardware_multiplies(hardware, DTYPE_BF16) != STATUS_OK)
        return FAIL(STATUS_UNSUPPORTED,
                    "fused attention needs a GPU of compute capability 8.0 or later, which the %s "
                    "is not: use --attention auto",
                    hardware->gpu ? hardware->gpu->name : "CPU");
    if (*why_not.text)
        return FAIL(STATUS_UNSUPPORTED, "%s: use %s--attention auto", why_not.text,
                    task->dtype == DTYPE_BF16 ? "" : "--dtype bf16, or ");
    return STATUS_OK;
}

static enum status train_applies(const struct task *task, const struct hardware *hardware)
{
    if (task->dtype != DTYPE_F32 && (task->dtype != DTYPE_BF16 || !hardware->gpu))
        return FAIL(STATUS_UNSUPPORTED, "training is in f32, and on GPUs also in bf16");
    if (task->train.attention == ATTENTION_FUSED)
        TRY(check_fused(task, hardware));
    return hardware_multiplies(hardware, task->dtype);
}

static double train_fixed_bytes(const struct task *task)
{
    return gpt_device_bytes(&task->train, task->dtype, task->lanes);
}

static double train_host_bytes(const struct task *task)
{
    return gpt_host_bytes(&task->train, task->dtype, task->lanes, task->transport == TRANSPORT_MPI);
}

static struct peak train_peak(const struct task *task, const struct gpu *gpu)
{
    struct peak peak = arithmetic_peak(gpu, task->dtype);
    peak.rate *= 1e9 / gpt_flops_per_token(task->train.shape);
    return peak;
}

static void train_name(const struct task *task, struct task_names *names)
{
    char model[GPT_NAME_MAX];
    gpt_name(task->train.shape, model, sizeof model);
    TEXT_SET(names->label_variant, "%s", model);
    TEXT_SET(names->id_size, "model=%s/batch=%.0f/micro-batch=%d", model, task->train.recipe.batch,
             task->train.micro_batch);
    if (task->transport)
        TEXT_ADD(names->id_size, "/bucket=%" PRIu64, task->train.bucket_bytes);
}

static void train_add_settings(const struct task *task, cJSON *out)
{
    const struct gpt_shape s = task->train.shape;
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
    json_add_count(out, "batch", (long long)task->train.recipe.batch);
    json_add_count(out, "micro_batch", task->train.micro_batch);
}

/* Lists the lanes that stayed unfused after any round's trial. Gives the one to name, or NULL. */
static const struct measured_lane *add_fallbacks(cJSON *list, const struct measured_lane *lanes,
                                                 int count)
{
    const struct measured_lane *named = NULL;
    for (const struct measured_lane *lane = lanes; lane < lanes + count; lane++) {
        const bool disagreed = lane->sums.values[DISAGREED] > 0;
        if (lane->sums.values[FUSED] == lane->sums.values[CHECKS])
            continue;
        cJSON *out = json_add_object(list, NULL);
        json_add_count(out, "rank", lane->rank);
        json_add_text(out, "host", lane->host);
        json_add_text(out, "uuid", lane->gpu->uuid);
        json_add_text(out, "why", disagreed ? "disagreed" : "slower");
        if (!named || (disagreed && named->sums.values[DISAGREED] == 0))
            named = lane;
    }
    return named;
}

static void add_trial(const struct task *task, const struct measured_lane *lanes, const double *sum,
                      cJSON *attention)
{
    cJSON *trial = json_add_object(attention, "trial");
    json_add_count(trial, "context", gpt_attention_trial(&task->train).shape.context);
    json_add_figure(trial, "fused_seconds", sum[FUSED_SECONDS] / sum[CHECKS]);
    json_add_figure(trial, "unfused_seconds", sum[UNFUSED_SECONDS] / sum[CHECKS]);
    double difference = 0;
    for (int i = 0; i < task->lanes; i++)
        difference =
            fmax(difference, lanes[i].sums.values[DIFFERENCE] / lanes[i].sums.values[CHECKS]);
    json_add_figure(trial, "difference", difference);

    cJSON *list = cJSON_AddArrayToObject(trial, "fell_back");
    const struct measured_lane *named = add_fallbacks(list, lanes, task->lanes);
    const int others = cJSON_GetArraySize(list) - 1;
    char reason[512] = "it agreed with unfused attention, and was faster";
    if (named) {
        const bool disagreed = named->sums.values[DISAGREED] > 0;
        TEXT_SET(reason, "on rank %d on %s, GPU %s, fused attention %s unfused", named->rank,
                 named->host, named->gpu->pci, disagreed ? "disagreed with" : "was no faster than");
        if (others)
            TEXT_ADD(reason, "; %d other rank%s fell back too", others, text_plural(others));
        if (disagreed)
            TEXT_ADD(
                reason,
                ". If other GPUs of its model agree, suspect that GPU; if not, gpubench's kernel");
    }
    json_add_text(attention, "reason", reason);
}

static void train_add_choices(const struct task *task, const struct measured_lane *lanes,
                              cJSON *result)
{
    struct sums all = {0};
    for (int i = 0; i < task->lanes; i++)
        sums_add(&all, lanes[i].sums);
    const double *sum = all.values;
    if (sum[CHECKS] == 0)
        return;
    const char *path = attention_path_names[sum[FUSED] > 0 ? ATTENTION_FUSED : ATTENTION_UNFUSED];
    cJSON *out = json_add_object(result, "attention");
    json_add_text(out, "used", sum[FUSED] > 0 && sum[FUSED] < sum[CHECKS] ? "mixed" : path);
    if (gpt_tries_attention(&task->train, task->dtype))
        add_trial(task, lanes, sum, out);
    else if (task->train.attention == ATTENTION_AUTO)
        json_add_text(out, "reason", gpt_why_not_fused(task->train.shape, task->dtype).text);
    else
        json_add_text(out, "reason", "--attention asked for it");
}

static void add_step(cJSON *parent, struct sums sums)
{
    const double *sum = sums.values;
    cJSON *out = json_add_object(parent, "step");
    json_add_figure(out, "compute_seconds", sum[COMPUTING] / sum[STEPS]);
    json_add_figure(out, "communication_seconds", sum[COMMUNICATING] / sum[STEPS]);
    json_add_figure(out, "waiting_seconds", sum[WAITING] / sum[STEPS]);
}

static void add_straggler(cJSON *result, const struct measured_lane *lanes, int count)
{
    struct rated_part *parts = allocate((size_t)count, sizeof *parts);
    int slowest = 0;
    for (int i = 0; i < count; i++) {
        parts[i].value = 1 / fmax(lanes[i].sums.values[COMPUTING], DBL_MIN);
        if (parts[i].value < parts[slowest].value)
            slowest = i;
    }
    slow_compare(parts, count, SLOW_MARGIN);
    const struct rated_part part = parts[slowest];
    const struct standard others = falls_short(part.value, part.usual) ? part.usual : part.best;
    free(parts);
    if (!falls_short(part.value, others)) {
        cJSON_AddNullToObject(result, "straggler");
        return;
    }
    const struct measured_lane *lane = &lanes[slowest];
    cJSON *out = json_add_object(result, "straggler");
    json_add_count(out, "rank", json_int(lane->entry, "rank"));
    json_add_text(out, "host", json_text(lane->entry, "host"));
    json_add_text(out, "uuid", lane->gpu->uuid);
    json_add_text(out, "pci", lane->gpu->pci);
    json_add_figure(out, "ratio", others.rate / part.value);
}

static void train_add_figures(const struct task *task, const struct measured_lane *lanes,
                              cJSON *result)
{
    struct sums all = {0};
    for (int i = 0; i < task->lanes; i++) {
        sums_add(&all, lanes[i].sums);
        add_step(lanes[i].entry, lanes[i].sums);
    }
    json_add_figure(result, "mfu", json_number(result, "percent_of_peak") / 100);
    add_step(result, all);
    add_straggler(result, lanes, task->lanes);
}

const struct workload train_workload = {
    .unit = "tokens/s",
    .options = TAKES_MODEL | TAKES_DTYPE,
    .teamwork = WORKS_AND_SUMS,
    .one_stream = true,
    .divides = true,
    .prefers_bf16 = true,
    .applies = train_applies,
    .fixed_bytes = train_fixed_bytes,
    .host_bytes = train_host_bytes,
    .peak = train_peak,
    .name = train_name,
    .add_settings = train_add_settings,
    .add_choices = train_add_choices,
    .add_figures = train_add_figures,
};

#ifdef LANE_SIDE
#include <signal.h>

#include "lane/job/operations.h"
#include "lane/workloads/train/trainer.h"

static enum status train_prepare(struct job *job)
{
    const struct task *task = &job->task;
    /* A scheduler signals every process, and the ranks may still want a checkpoint from this one.
     */
    signal(SIGTERM, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    TRY(job_add_stream(job));
    job->work = task->train.recipe.batch / task->lanes * task->train.shape.context;
    struct trainer *t = job->state;
    TRY(trainer_open(t, job->device, task, job->streams[0], job->streams[1], job->link));
    struct train_task as_run = task->train; /* with the trial, if there was one */
    as_run.fits_only_fused = t->model.fused_attention;
    job->device_bytes += (uint64_t)gpt_device_bytes(&as_run, task->dtype, task->lanes);
    return transport_is_nccl(task->transport) ? trainer_rehearse(t) : STATUS_OK;
}

static enum status train_connect(struct job *job)
{
    return trainer_connect(job->state, job->comm);
}

static enum status train_step(struct job *job, int stream, int slot)
{
    (void)stream, (void)slot;
    double blocked_seconds = 0;
    TRY(trainer_step(job->state, &blocked_seconds));
    job->idle_seconds += blocked_seconds;
    return STATUS_OK;
}

static enum status save(struct trainer *trainer, const char *directory, struct reply *reply)
{
    const enum status status = trainer_save(trainer, directory);
    if (status != STATUS_ENVIRONMENT)
        return status;
    reply->figures.unsaved = true; /* the replica is sound, and may go on */
    TEXT_SET(reply->text, "%s", failure_text());
    return STATUS_OK;
}

static enum status check(struct trainer *trainer, struct reply *reply)
{
    struct step_split split = {0};
    const enum status status = trainer_check(trainer, &split, &reply->losses);
    reply->figures.sums =
        (struct sums){{[STEPS] = split.steps,
                       [COMPUTING] = split.compute_seconds,
                       [COMMUNICATING] = split.communication_seconds,
                       [WAITING] = split.waiting_seconds,
                       [CHECKS] = 1,
                       [FUSED] = trainer->model.fused_attention,
                       [DISAGREED] = trainer->trial.difference > ATTENTION_TOLERANCE,
                       [FUSED_SECONDS] = trainer->trial.fused_seconds,
                       [UNFUSED_SECONDS] = trainer->trial.unfused_seconds,
                       [DIFFERENCE] = trainer->trial.difference}};
    return status;
}

static enum status train_handle_order(struct job *job, const struct order *order,
                                      struct reply *reply)
{
    struct trainer *t = job->state;
    switch (order->phase) {
    case PHASE_OPEN_DATA:
        return tokens_open(&t->data, order->path, order->layout);
    case PHASE_LOAD_WEIGHTS:
    case PHASE_RESUME:
        return trainer_load(t, order->path, order->phase == PHASE_RESUME);
    case PHASE_EVALUATE:
        return trainer_evaluate(t, order->path, order->layout, &reply->figures.loss_sum);
    case PHASE_PREDICT:
        return job->task.position == 0
                   ? trainer_predict(t, &order->recent, &reply->figures.next_token)
                   : STATUS_OK;
    case PHASE_SAVE:
        return job->task.position == 0 ? save(t, order->path, reply) : STATUS_OK;
    case PHASE_VALIDATE:
        return check(t, reply);
    default:
        t->recent_count = 0; /* a window is about to open, and there is no output to poison */
        return STATUS_OK;
    }
}

static void train_release(struct job *job)
{
    trainer_close(job->state);
}

const struct operations train_operations = {
    .prepare = train_prepare,
    .connect = train_connect,
    .step = train_step,
    .handle_order = train_handle_order,
    .release = train_release,
    .state_bytes = sizeof(struct trainer),
};
#endif
