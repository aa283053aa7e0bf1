#include "rank/commands/train/inputs.h"

#include "rank/commands/train/agree.h"
#include "rank/plan/training.h"
#include "shared/base/text.h"
#include "shared/gpt2/checkpoint.h"
#include "shared/gpt2/model_folder.h"

#define FINE_TUNING_SHARE 0.1
enum { DEFAULT_STEPS = 300 };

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
    if (o->eval_every && !o->eval[0])
        return FAIL(STATUS_USAGE, "--eval-every needs --eval FILE");
    if (o->sample_tokens && !o->sample[0])
        return FAIL(STATUS_USAGE, "--sample-tokens needs --sample TEXT");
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

void inputs_warn_of_change(struct job_start *start, const char *what, double before, double now)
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
            inputs_warn_of_change(start, option, *recipe_value(saved, field),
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
    if (!is_given(&start->arguments, "dtype") && saved->in_f32)
        o->dtype = text_index(train_dtype_names, "f32");
    if (!o->micro_batch && layout->backend == BACKEND_CPU && saved->micro_batch &&
        (int)batch / layout->count % saved->micro_batch == 0)
        o->micro_batch = saved->micro_batch;
}

const char *inputs_saved_folder(const struct train_options *o)
{
    if (o->resume)
        return o->checkpoint;
    return o->init[0] ? o->init : NULL;
}

static enum status read_mark(const struct train_options *o, struct progress_mark *mark)
{
    const char *folder = inputs_saved_folder(o);
    struct checkpoint checkpoint = {0};
    if (o->tokenizer[0])
        TRY(model_folder_check("--tokenizer", o->tokenizer));
    if (folder && !o->resume)
        TRY(model_folder_check("--init", folder));
    const enum status status = folder ? checkpoint_open(&checkpoint, folder, o->resume) : STATUS_OK;
    *mark = checkpoint.mark;
    checkpoint_close(&checkpoint);
    return status;
}

/* A resumed run reads the same data as it did before. The first release had no tokenizer, and took
 * files for bytes that are now read in other ways, or refused. */
static enum status keep_reading(struct job_start *start, const struct progress_mark *saved,
                                struct inputs *inputs)
{
    struct train_options *o = &start->arguments.options.train;
    if (!is_given(&start->arguments, "data-format"))
        o->format = (int)saved->format;
    inputs->keeps_layout =
        !saved->lineage.has_tokenizer && !o->tokenizer[0] && o->format == (int)saved->format &&
        data_layout_of_count(o->data, saved->format, saved->data_tokens, &inputs->kept_layout);
    return agree_on(&start->cluster, o->data, inputs->keeps_layout);
}

static enum status settle_language(struct job_start *start, const struct progress_mark *saved,
                                   struct inputs *inputs)
{
    const struct train_options *o = &start->arguments.options.train;
    struct language *language = &inputs->language;
    if (o->resume)
        TRY(keep_reading(start, saved, inputs));
    if (o->format == TOKENS_BYTES && o->tokenizer[0])
        return FAIL(STATUS_USAGE, "--tokenizer has no use with --data-format bytes%s",
                    saved->format == TOKENS_BYTES ? ", which the checkpoint has" : "");
    if (o->format == TOKENS_BYTES ||
        (inputs->keeps_layout && inputs->kept_layout.source == SOURCE_BYTES))
        return STATUS_OK;
    TRY(language_choose(start, inputs_saved_folder(o), language));
    if (language->has_tokenizer)
        return STATUS_OK;
    if (saved->lineage.has_tokenizer)
        return FAIL(STATUS_USAGE,
                    "the checkpoint in %s was saved with a tokenizer, whose files are gone; name a "
                    "folder that has them with --tokenizer",
                    o->checkpoint);
    if (o->format == TOKENS_TEXT)
        return FAIL(STATUS_USAGE, "--data-format text needs a tokenizer: add --tokenizer FOLDER");
    return STATUS_OK;
}

static struct lineage lineage_of(const struct train_options *o, const struct progress_mark *saved,
                                 const struct language *language)
{
    struct lineage lineage = {.has_tokenizer = language->has_tokenizer && !language->problem[0]};
    memcpy(lineage.role_tokens, language->tokenizer.role_tokens, sizeof lineage.role_tokens);
    if (o->resume)
        TEXT_SET(lineage.name, "%s", saved->lineage.name);
    else if (o->init[0])
        model_folder_name(o->init, lineage.name, sizeof lineage.name);
    return lineage;
}

enum status inputs_resolve(struct job_start *start, struct inputs *inputs)
{
    struct train_options *o = &start->arguments.options.train;
    const char *folder = inputs_saved_folder(o);
    struct progress_mark mark = {0};
    inputs->identity = folder ? checkpoint_identity(folder) : 0;
    TRY(agree(&start->cluster, read_mark(o, &mark)));
    struct progress_mark first = mark;
    MPI_Bcast(&first, sizeof first, MPI_BYTE, 0, MPI_COMM_WORLD);
    TRY(agree(&start->cluster,
              first.step == mark.step && memcmp(&first.shape, &mark.shape, sizeof mark.shape) == 0
                  ? STATUS_OK
                  : FAIL(STATUS_USAGE, "%s is not the checkpoint that rank 0 has there", folder)));
    TRY(settle_language(start, &mark, inputs));

    struct train_task *task = &inputs->task;
    if (!folder && !o->shape.vocabulary) /* without a tokenizer it stays 0, for --model's */
        o->shape.vocabulary = inputs->language.tokenizer.size;
    TRY(training_shape(o, start->setup.spread.backend, folder ? &mark.shape : NULL, &task->shape));
    task->lineage = lineage_of(o, &mark, &inputs->language);
    task->recipe = settle_recipe(start, task->shape, o->resume ? &mark.recipe : NULL);
    task->users_recipe = true;
    if (o->resume)
        adopt_habits(start, &mark, task->recipe.batch);
    task->attention = (enum attention_path)o->attention;
    task->format = (enum token_format)o->format;
    inputs->first_step = mark.step;
    inputs->saved_tokens = mark.data_tokens;
    if (o->resume)
        inputs_warn_of_change(start, "--context", mark.shape.context, task->shape.context);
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
    const char *folder = inputs_saved_folder(&start->arguments.options.train);
    enum status status = STATUS_OK;
    if (folder && checkpoint_identity(folder) != inputs->identity)
        status = FAIL(STATUS_ENVIRONMENT,
                      "the checkpoint in %s was replaced while it was being read; is another run "
                      "saving there? Try again, or use a copy",
                      folder);
    return agree(&start->cluster, status);
}

void inputs_free(struct inputs *inputs)
{
    language_free(&inputs->language);
    token_list_free(&inputs->prompt);
    guard_stop(&inputs->scratch);
}
