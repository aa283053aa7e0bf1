#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "kernels/optimizer.h"
#include "shared/base/files.h"
#include "shared/base/text.h"
#include "shared/base/units.h"
#include "shared/gpt2/checkpoint.h"
#include "shared/gpt2/checkpoint_files.h"
#include "shared/gpt2/model_folder.h"

static enum status read_dimensions(const cJSON *config, struct gpt_shape *shape)
{
    static const int limits[] = {LAYERS_MAX, WIDTH_MAX, WIDTH_MAX, VOCABULARY_MAX, CONTEXT_MAX};
    int d[COUNT_OF(limits)];
    for (int i = 0; i < COUNT_OF(limits); i++) {
        const double value = json_number(config, dimension_keys[i]);
        if (!(value >= 1 && value <= limits[i] && value == floor(value)))
            return FAIL(STATUS_USAGE, "%s is not a whole number from 1 to %d", dimension_keys[i],
                        limits[i]);
        d[i] = (int)value;
    }
    *shape = (struct gpt_shape){.layers = d[0],
                                .width = d[1],
                                .heads = d[2],
                                .vocabulary = d[3],
                                .positions = d[4],
                                .context = d[4]};
    return gpt_check_shape(*shape);
}

static enum status check_plain(const cJSON *config)
{
    cJSON *plain = cJSON_Parse(PLAIN_GPT2), *wanted = NULL;
    enum status status = STATUS_OK;
    cJSON_ArrayForEach (wanted, plain) {
        const char *key = wanted->string;
        const cJSON *given = json_member(config, key);
        const bool synonym =
            json_is(config, key, "gelu_pytorch_tanh") ||
            (cJSON_IsNull(wanted) && json_number(config, key) == 4 * json_number(config, "n_embd"));
        char text[64] = "";
        cJSON_PrintPreallocated(wanted, text, sizeof text, false);
        if (status == STATUS_OK && given && !synonym && !cJSON_Compare(given, wanted, true))
            status =
                FAIL(STATUS_USAGE, "gpubench trains only plain GPT-2: %s must be %s", key, text);
    }
    cJSON_Delete(plain);
    return status;
}

static enum status read_config(const char *directory, struct gpt_shape *shape)
{
    char path[PATH_MAX];
    cJSON *config = NULL;
    TEXT_SET(path, "%s/" CONFIG_FILE, directory);
    if (file_is_special(path))
        return FAIL(STATUS_USAGE, "%s is a pipe or a device, not a file", path);
    TRY(json_read_file(path, 16 * MIB, &config));
    enum status status = check_plain(config);
    if (status == STATUS_OK)
        status = read_dimensions(config, shape);
    cJSON_Delete(config);
    return status == STATUS_OK ? status : FAIL(status, "%s: %s", path, failure_text());
}

static enum status read_number(const struct safetensors *file, const char *key, double most,
                               double *value)
{
    const char *text = json_text(file->metadata, key);
    char *end = NULL;
    *value = strtod(text, &end);
    if (end == text || *end || !(*value >= 0 && *value <= most))
        return FAIL(STATUS_USAGE, "%s is damaged: its header has no valid %s", file->file.path,
                    key);
    return STATUS_OK;
}

bool checkpoint_is_ours(const struct safetensors *file)
{
    return json_member(file->metadata, VERSION_KEY) != NULL;
}

static enum status read_mark(struct checkpoint *c)
{
    const struct safetensors *model = &c->model;
    double version = 0, step = 0, context = 0, tokens = 0, micro_batch = 0, bucket = 0;
    if (!checkpoint_is_ours(model))
        return FAIL(STATUS_USAGE,
                    "%s holds weights, but no training to resume; start from them with --init",
                    model->file.path);
    TRY(read_number(model, VERSION_KEY, INT32_MAX, &version));
    if (version > CHECKPOINT_VERSION)
        return FAIL(STATUS_USAGE, "%s is of checkpoint version %.0f, which needs a newer gpubench",
                    model->file.path, version);
    TRY(read_number(model, "step", STEPS_LIMIT, &step));
    TRY(read_number(model, "context", c->mark.shape.positions, &context));
    TRY(read_number(model, "data-tokens", 0x1p62, &tokens));
    for (const struct recipe_field *field = recipe_fields; field->name; field++)
        TRY(read_number(model, field->name, field->most, recipe_value(&c->mark.recipe, field)));
    if (context < 1 || c->mark.recipe.batch < 1)
        return FAIL(STATUS_USAGE, "%s is damaged: its batch is empty", model->file.path);
    TRY(read_number(model, "micro-batch", INT32_MAX, &micro_batch));
    TRY(read_number(model, "bucket-size", 0x1p62, &bucket));
    const int format = text_index(token_format_names, json_text(model->metadata, "data-format"));
    c->mark.micro_batch = (int)micro_batch;
    c->mark.bucket_bytes = (uint64_t)bucket;
    c->mark.format = format < 0 ? TOKENS_AUTO : (enum token_format)format;
    c->mark.in_f32 = json_is(model->metadata, "dtype", "f32");
    c->mark.lineage.has_tokenizer = json_member(model->metadata, "tokenizer") != NULL;
    TEXT_SET(c->mark.lineage.name, "%s", json_text(model->metadata, "model-name"));
    c->mark.step = (int)step;
    c->mark.shape.context = (int)context;
    c->mark.data_tokens = (uint64_t)tokens;
    return STATUS_OK;
}

static enum status open_optimizer(struct checkpoint *c, const char *directory)
{
    char path[PATH_MAX];
    TRY(read_mark(c));
    TEXT_SET(path, "%s/" OPTIMIZER_FILE_FORMAT, directory, c->mark.step);
    TRY(safetensors_open(&c->optimizer, path));
    if (!json_is(c->model.metadata, "optimizer-checksum",
                 json_text(c->optimizer.metadata, "checksum")))
        return FAIL(STATUS_USAGE, "%s does not match " MODEL_FILE ": it is of another run", path);
    return STATUS_OK;
}

/* Checking the tensors' shapes would not notice extra layers, or another number of heads. */
static enum status check_depth_and_heads(const struct checkpoint *c)
{
    const struct gpt_shape s = c->mark.shape;
    char name[96], heads[16];
    TEXT_SET(name, "%sh.%d.ln_1.weight", c->prefix, s.layers);
    TEXT_SET(heads, "%d", s.heads);
    if (json_member(c->model.header, name))
        return FAIL(STATUS_USAGE, "%s does not match " CONFIG_FILE ": it has more than %d layer%s",
                    c->model.file.path, s.layers, text_plural(s.layers));
    if (json_member(c->model.metadata, "heads") && !json_is(c->model.metadata, "heads", heads))
        return FAIL(STATUS_USAGE, "%s does not match " CONFIG_FILE ": it has %s heads, not %s",
                    c->model.file.path, json_text(c->model.metadata, "heads"), heads);
    return STATUS_OK;
}

enum status checkpoint_open(struct checkpoint *c, const char *directory, bool to_resume)
{
    char path[PATH_MAX];
    *c = (struct checkpoint){0};
    TEXT_SET(path, "%s/" MODEL_FILE, directory);
    if (to_resume && access(path, F_OK) != 0)
        return FAIL(STATUS_USAGE, NOTHING_TO_RESUME, directory);
    TRY(model_folder_check_weights(directory));
    TRY(safetensors_open(&c->model, path));
    TRY(read_config(directory, &c->mark.shape));
    c->prefix = json_member(c->model.header, "wte.weight") ? "" : set_prefixes[SET_WEIGHTS];
    TRY(check_depth_and_heads(c));
    for (int set = 0; set < (to_resume ? SET_COUNT : 1); set++) {
        if (set == SET_MEANS)
            TRY(open_optimizer(c, directory));
        for (int i = 0; i < gpt_tensor_count(c->mark.shape); i++) {
            const struct tensor tensor = gpt_tensor(c->mark.shape, i);
            TRY(checkpoint_read(c, set, &tensor, NULL));
        }
    }
    return STATUS_OK;
}

uint64_t checkpoint_identity(const char *directory)
{
    char path[PATH_MAX];
    struct stat info;
    TEXT_SET(path, "%s/" MODEL_FILE, directory);
    if (stat(path, &info) != 0)
        return 0;
    return scramble(scramble(info.st_ino, (uint64_t)info.st_mtim.tv_sec),
                    (uint64_t)info.st_mtim.tv_nsec);
}

void checkpoint_close(struct checkpoint *c)
{
    safetensors_close(&c->model);
    safetensors_close(&c->optimizer);
}

enum status checkpoint_read(const struct checkpoint *c, int set, const struct tensor *tensor,
                            float *out)
{
    if (set == SET_WEIGHTS)
        return safetensors_read(&c->model, c->prefix, c->mark.shape, tensor, out);
    return safetensors_read(&c->optimizer, set_prefixes[set], c->mark.shape, tensor, out);
}
