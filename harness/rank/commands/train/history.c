#include "rank/commands/train/history.h"

#include <stdlib.h>

#include "shared/base/text.h"

enum { SAMPLES_MAX = 10 * ROUNDS };

void history_add_losses(struct history *h, const struct step_losses *losses)
{
    h->losses = reallocate(h->losses, (size_t)h->loss_count + STEPS_KEPT, sizeof *h->losses);
    for (int i = 0; i < losses->count; i++)
        h->losses[h->loss_count++] = losses->values[i];
}

void history_add_chunk(struct history *h, double tokens, double seconds)
{
    h->chunks = reallocate(h->chunks, (size_t)h->chunk_count + 1, sizeof *h->chunks);
    h->chunks[h->chunk_count++] = (struct chunk){.tokens = tokens, .seconds = seconds};
}

void history_add_evaluation(struct history *h, int step, double loss)
{
    h->evaluations = grow_array(h->evaluations, h->evaluation_count, sizeof *h->evaluations);
    h->evaluations[h->evaluation_count++] = (struct evaluation){.step = step, .loss = loss};
}

void history_make_samples(const struct history *h, struct result *result)
{
    const int64_t chunks = h->chunk_count, rounds = chunks >= ROUNDS ? ROUNDS : 1;
    const int64_t count = chunks > SAMPLES_MAX ? SAMPLES_MAX : chunks / rounds * rounds;
    if (count == 0 || result->status > RESULT_OK)
        return;
    result->status = RESULT_OK;
    result->rounds = (int)rounds;
    result->sample_count = 0;
    for (int64_t sample = 0; sample < count; sample++) {
        struct chunk sum = {0};
        for (int64_t i = chunks * sample / count; i < chunks * (sample + 1) / count; i++) {
            sum.tokens += h->chunks[i].tokens;
            sum.seconds += h->chunks[i].seconds;
        }
        result_add_sample(result, sum.tokens / sum.seconds, sum.seconds);
    }
}

/* With all the digits of an f32, so that equal runs can be told from nearly equal ones. */
static cJSON *loss_item(double loss)
{
    char text[32];
    TEXT_SET(text, "%.9g", loss);
    return isfinite(loss) ? cJSON_CreateNumber(strtod(text, NULL)) : cJSON_CreateNull();
}

static void add_file(cJSON *files, const struct data *data)
{
    if (!data->path)
        return;
    cJSON *out = json_add_object(files, NULL);
    json_add_text(out, "use", data->use);
    json_add_text(out, "path", data->path);
    json_add_text(out, "format", token_layout_words(data->layout).format);
    json_add_text(out, "read_as", data->read_as);
    json_add_count(out, "bytes", (long long)data->bytes);
    json_add_count(out, "tokens", (long long)data->layout.count);
}

static void add_inputs(const struct inputs *inputs, cJSON *out)
{
    const struct language *language = &inputs->language;
    json_add_text(out, "model_name", inputs->task.lineage.name);
    json_add_text(out, "tokenizer", language->has_tokenizer ? language->files.folder : NULL);
    cJSON *files = cJSON_AddArrayToObject(out, "files");
    add_file(files, &inputs->data);
    add_file(files, &inputs->eval);
}

static void add_evaluations(const struct history *h, cJSON *out)
{
    const int every = h->options->eval_every;
    cJSON_AddItemToObject(out, "eval_every",
                          every ? cJSON_CreateNumber(every) : cJSON_CreateNull());
    cJSON *list = cJSON_AddArrayToObject(out, "evaluations");
    for (int i = 0; i < h->evaluation_count; i++) {
        cJSON *entry = json_add_object(list, NULL);
        json_add_count(entry, "step", h->evaluations[i].step);
        cJSON_AddItemToObject(entry, "loss", loss_item(h->evaluations[i].loss));
    }
}

static void add_sample(const struct history *h, cJSON *out)
{
    json_add_text(out, "sample_prompt", h->options->sample);
    if (!h->sampled) {
        cJSON_AddNullToObject(out, "sample");
        return;
    }
    char *text = language_decode(&h->inputs->language, h->sample.ids, h->sample.count);
    cJSON_AddStringToObject(out, "sample", text);
    free(text);
    cJSON *ids = cJSON_AddArrayToObject(out, "sample_ids");
    for (size_t i = 0; i < h->sample.count; i++)
        json_add_count(ids, NULL, h->sample.ids[i]);
}

void history_report(const struct history *h, const struct measurement *m, cJSON *report)
{
    static const char *const copied[] = {"mfu", "step", "straggler", "attention"};
    const struct recipe *recipe = &m->train.recipe;
    const cJSON *result = cJSON_GetArrayItem(json_member(report, "results"), 0);
    cJSON *out = json_add_object(report, "training");
    const struct task task = measurement_settings(m, 0);
    workload_at(m->workload)->add_settings(&task, out);
    json_add_text(out, "data", h->options->data);
    json_add_text(out, "init", h->options->init);
    add_inputs(h->inputs, out);
    json_add_count(out, "seed", (long long)recipe->seed);
    cJSON_AddNumberToObject(out, "learning_rate", recipe->learning_rate);
    json_add_count(out, "warmup_steps", (long long)recipe->warmup_steps);
    json_add_count(out, "decay_steps", (long long)recipe->decay_steps);
    cJSON_AddNumberToObject(out, "weight_decay", recipe->weight_decay);
    cJSON_AddNumberToObject(out, "clip", recipe->clip);
    json_add_count(out, "steps", (long long)recipe->steps);
    json_add_count(out, "first_step", h->inputs->first_step + 1);
    json_add_text(out, "stopped_by", h->stopped_by);
    json_add_figure(out, "tokens_per_second", json_number(result, "value"));
    for (int i = 0; i < COUNT_OF(copied); i++) {
        const cJSON *member = json_member(result, copied[i]);
        cJSON_AddItemToObject(out, copied[i],
                              member ? cJSON_Duplicate(member, true) : cJSON_CreateNull());
    }
    json_add_text(out, "checkpoint", h->options->checkpoint);
    cJSON_AddItemToObject(out, "checkpoint_step",
                          h->checkpoint_step < 0 ? cJSON_CreateNull()
                                                 : cJSON_CreateNumber(h->checkpoint_step));
    json_add_text(out, "eval", h->options->eval);
    json_add_count(out, "eval_tokens", (long long)h->inputs->eval_tokens);
    cJSON_AddItemToObject(out, "eval_loss", loss_item(h->eval_loss));
    add_evaluations(h, out);
    add_sample(h, out);
    cJSON *losses = cJSON_AddArrayToObject(out, "loss");
    for (int i = 0; i < h->loss_count; i++)
        cJSON_AddItemToArray(losses, loss_item(h->losses[i]));
}

void history_free(struct history *h)
{
    free(h->losses);
    free(h->chunks);
    free(h->evaluations);
    token_list_free(&h->sample);
}
