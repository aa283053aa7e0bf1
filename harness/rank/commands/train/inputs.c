#include "rank/commands/train/inputs.h"

#include <inttypes.h>
#include <stdlib.h>

#include "rank/plan/training.h"
#include "shared/base/text.h"
#include "shared/gpt2/checkpoint.h"
#include "shared/gpt2/tokens.h"

#define FINE_TUNING_SHARE 0.1
enum { DEFAULT_STEPS = 300, PIECE_ITEMS = 1 << 23 };

enum status inputs_check_options(const struct train_options *o)
{
    for (const struct recipe_field *field = recipe_fields; field->name; field++) {
        const double value = *recipe_value(&o->recipe, field);
        if (field->whole && value != floor(value))
            return FAIL(STATUS_USAGE, "--%s: %g is not a whole number", field->name, value);
    }
    if (!o->checkpoint[0] && (o->resume || o->checkpoint_every))
        return FAIL(STATUS_USAGE, "--%s needs --checkpoint DIR",
                    o->resume ? "resume" : "checkpoint-every");
    return STATUS_OK;
}

/* Only rank 0 knows what was typed. */
static bool is_given(const struct arguments *arguments, const char *name)
{
    int given = 0;
    for (int i = 0; option_table[i].name; i++)
        given |= arguments->given[i] && strcmp(option_table[i].name, name) == 0;
    MPI_Bcast(&given, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return given;
}

/* Says which node lacks a file that the first one has. */
static enum status agree(const struct cluster *cluster, enum status status)
{
    if (status != STATUS_OK && cluster->leader != 0)
        failure_set("on %s: %s", cluster->host, failure_text());
    return cluster_agree(cluster, status);
}

static void warn_of_change(struct job_start *start, const char *what, double before, double now)
{
    char text[256];
    TEXT_SET(text, "%s was %.15g when the checkpoint was saved, and is now %.15g", what, before,
             now);
    if (start->cluster.rank == 0 && before != now)
        setup_warn(&start->setup, text);
}

static struct recipe settle_recipe(struct job_start *start, struct gpt_shape shape,
                                   const struct recipe *saved)
{
    const struct train_options *o = &start->arguments.options.train;
    const struct layout *layout = &start->setup.spread;
    struct recipe given = o->recipe;
    given.batch = o->batch;
    double steps = saved ? saved->steps : DEFAULT_STEPS;
    if (is_given(&start->arguments, "steps"))
        steps = given.steps;
    const double decay = is_given(&start->arguments, "decay-steps") ? given.decay_steps : steps;
    struct recipe recipe = training_recipe(shape, decay,
                                           layout->backend == BACKEND_CUDA
                                               ? TRAIN_BATCH * layout->count
                                               : (double)round_up(TRAIN_BATCH, layout->count));
    recipe.learning_rate *= o->init[0] ? FINE_TUNING_SHARE : 1;
    if (saved) { /* a schedule that ended with the run goes on doing so */
        const double warmup_steps = recipe.warmup_steps;
        recipe = *saved;
        if (saved->decay_steps == 0 && saved->warmup_steps == 0) /* it had no schedule yet */
            recipe.warmup_steps = warmup_steps;
        recipe.decay_steps =
            saved->decay_steps == saved->steps && steps > 0 ? steps : saved->decay_steps;
    }
    recipe.steps = steps;
    for (const struct recipe_field *field = recipe_fields; field->name; field++) {
        char option[32];
        TEXT_SET(option, "--%s", field->name);
        if (is_given(&start->arguments, field->name))
            *recipe_value(&recipe, field) = *recipe_value(&given, field);
        if (saved && strcmp(field->name, "steps") != 0)
            warn_of_change(start, option, *recipe_value(saved, field),
                           *recipe_value(&recipe, field));
    }
    return recipe;
}

/* GPUs choose their micro-batch anew: it must fit, and their rounding varies anyway. */
static void adopt_habits(struct job_start *start, const struct progress_mark *saved, double batch)
{
    struct train_options *o = &start->arguments.options.train;
    const struct layout *layout = &start->setup.spread;
    if (!is_given(&start->arguments, "bucket-size") && saved->bucket_bytes)
        o->bucket_bytes = saved->bucket_bytes;
    if (!is_given(&start->arguments, "data-format"))
        o->format = (int)saved->format;
    if (!is_given(&start->arguments, "dtype") && saved->in_f32)
        o->dtype = text_index(train_dtype_names, "f32");
    if (!o->micro_batch && layout->backend == BACKEND_CPU && saved->micro_batch &&
        (int)batch / layout->count % saved->micro_batch == 0)
        o->micro_batch = saved->micro_batch;
}

static const char *saved_folder(const struct train_options *o)
{
    if (o->resume)
        return o->checkpoint;
    return o->init[0] ? o->init : NULL;
}

enum status inputs_resolve(struct job_start *start, struct inputs *inputs)
{
    const struct train_options *o = &start->arguments.options.train;
    const char *folder = saved_folder(o);
    struct checkpoint checkpoint = {0};
    inputs->identity = folder ? checkpoint_identity(folder) : 0;
    const enum status opened = folder ? checkpoint_open(&checkpoint, folder, o->resume) : STATUS_OK;
    const struct progress_mark mark = checkpoint.mark;
    checkpoint_close(&checkpoint);
    TRY(agree(&start->cluster, opened));
    struct progress_mark first = mark;
    MPI_Bcast(&first, sizeof first, MPI_BYTE, 0, MPI_COMM_WORLD);
    TRY(agree(&start->cluster,
              first.step == mark.step && memcmp(&first.shape, &mark.shape, sizeof mark.shape) == 0
                  ? STATUS_OK
                  : FAIL(STATUS_USAGE, "%s is not the checkpoint that rank 0 has there", folder)));

    struct train_task *task = &inputs->task;
    TRY(training_shape(o, start->setup.spread.backend, folder ? &mark.shape : NULL, &task->shape));
    task->recipe = settle_recipe(start, task->shape, o->resume ? &mark.recipe : NULL);
    task->users_recipe = true;
    if (o->resume)
        adopt_habits(start, &mark, task->recipe.batch);
    task->attention = (enum attention_path)o->attention;
    task->format = (enum token_format)o->format;
    inputs->first_step = mark.step;
    inputs->saved_tokens = mark.data_tokens;
    if (o->resume)
        warn_of_change(start, "--context", mark.shape.context, task->shape.context);
    if (task->recipe.steps > mark.step && !o->data[0])
        return FAIL(STATUS_USAGE,
                    "there is nothing to train on: name a file with --data, or measure "
                    "on generated tokens with: gpubench run --workloads train");
    if (task->recipe.steps > 0 && task->recipe.steps < mark.step)
        return FAIL(STATUS_USAGE, "--steps is %.0f, but the checkpoint is at step %d already",
                    task->recipe.steps, mark.step);
    if (task->recipe.steps <= mark.step && mark.step > 0) /* nothing will be saved */
        task->recipe.batch =
            (double)round_up((uint64_t)task->recipe.batch, start->setup.spread.count);
    return STATUS_OK;
}

enum status inputs_confirm(const struct job_start *start, const struct inputs *inputs)
{
    const char *folder = saved_folder(&start->arguments.options.train);
    enum status status = STATUS_OK;
    if (folder && checkpoint_identity(folder) != inputs->identity)
        status = FAIL(STATUS_ENVIRONMENT,
                      "the checkpoint in %s was replaced while it was being read; is another run "
                      "saving there? Try again, or use a copy",
                      folder);
    return agree(&start->cluster, status);
}

struct scan {
    const struct tokens *tokens;
    int vocabulary;
    const struct safetensors *tensors;
    uint64_t checksum;
};

/* The ranks take pieces in turn, and meet after each so that a slow disk is not taken for a hang.
 */
static enum status share_out(const struct cluster *cluster, uint64_t count, struct scan *scan)
{
    for (uint64_t round = 0; round < count; round += (uint64_t)cluster->size * PIECE_ITEMS) {
        const uint64_t first = round + (uint64_t)cluster->rank * PIECE_ITEMS;
        const uint64_t end = first + PIECE_ITEMS < count ? first + PIECE_ITEMS : count;
        enum status status = STATUS_OK;
        if (first < end && scan->tokens)
            status = tokens_check(scan->tokens, first, end, scan->vocabulary);
        else if (first < end)
            status = safetensors_add_checksum(scan->tensors, first, end, &scan->checksum);
        TRY(agree(cluster, status));
    }
    return STATUS_OK;
}

static enum status scan_tokens(const struct cluster *cluster, const struct train_task *task,
                               const char *path, struct tokens *tokens)
{
    TRY(agree(cluster, tokens_open(tokens, path, task->format, task->shape.context)));
    uint64_t count = tokens->count;
    MPI_Bcast(&count, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
    TRY(agree(cluster, count == tokens->count
                           ? STATUS_OK
                           : FAIL(STATUS_USAGE, "%s is not as long as rank 0's", path)));
    return tokens_can_exceed(tokens, task->shape.vocabulary)
               ? share_out(cluster, count,
                           &(struct scan){.tokens = tokens, .vocabulary = task->shape.vocabulary})
               : STATUS_OK;
}

static enum status scan_tensors(const struct cluster *cluster, const struct safetensors *file)
{
    struct scan scan = {.tensors = file};
    /* Other programs' files have no checksum. */
    uint64_t words = checkpoint_is_ours(file) ? safetensors_words(file) : 0;
    MPI_Allreduce(MPI_IN_PLACE, &words, 1, MPI_UINT64_T, MPI_MIN, MPI_COMM_WORLD);
    TRY(share_out(cluster, words, &scan));
    MPI_Allreduce(MPI_IN_PLACE, &scan.checksum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    return agree(cluster,
                 words && scan.checksum != strtoull(json_text(file->metadata, "checksum"), NULL, 16)
                     ? FAIL(STATUS_USAGE, "%s is damaged: its tensors do not match their checksum",
                            file->file.path)
                     : STATUS_OK);
}

static enum status scan_checkpoint(const struct cluster *cluster, const struct train_options *o,
                                   struct checkpoint *checkpoint)
{
    TRY(agree(cluster, checkpoint_open(checkpoint, saved_folder(o), o->resume)));
    TRY(scan_tensors(cluster, &checkpoint->model));
    return o->resume ? scan_tensors(cluster, &checkpoint->optimizer) : STATUS_OK;
}

enum status inputs_scan(struct job_start *start, struct inputs *inputs)
{
    const struct train_options *o = &start->arguments.options.train;
    const int context = inputs->task.shape.context;
    struct tokens data = {0}, eval = {0};
    struct checkpoint checkpoint = {0};
    enum status status =
        o->data[0] ? scan_tokens(&start->cluster, &inputs->task, o->data, &data) : STATUS_OK;
    if (status == STATUS_OK && o->eval[0])
        status = scan_tokens(&start->cluster, &inputs->task, o->eval, &eval);
    if (status == STATUS_OK && saved_folder(o))
        status = scan_checkpoint(&start->cluster, o, &checkpoint);
    if (status == STATUS_OK && o->data[0] && inputs->saved_tokens)
        warn_of_change(start, "the number of tokens in --data", (double)inputs->saved_tokens,
                       (double)data.count);
    inputs->eval_tokens = eval.count ? tokens_windows(&eval, context) * context : 0;
    tokens_close(&data);
    tokens_close(&eval);
    checkpoint_close(&checkpoint);
    return status;
}
