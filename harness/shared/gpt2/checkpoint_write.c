#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <unistd.h>

#include "shared/base/files.h"
#include "shared/base/text.h"
#include "shared/base/units.h"
#include "shared/gpt2/checkpoint.h"
#include "shared/gpt2/checkpoint_files.h"

enum { GPT2_VOCABULARY = 50257 };

enum status checkpoint_check_vacant(const char *directory)
{
    char path[PATH_MAX];
    TEXT_SET(path, "%s/" MODEL_FILE, directory);
    if (access(path, F_OK) == 0)
        return FAIL(STATUS_USAGE,
                    "%s holds a model already; continue it with --resume, or name another folder",
                    directory);
    /* Our own config.json may be replaced: it is left from a run that died in its first save. */
    cJSON *config = NULL;
    TEXT_SET(path, "%s/" CONFIG_FILE, directory);
    const bool foreign =
        access(path, F_OK) == 0 &&
        (file_is_special(path) || json_read_file(path, MIB, &config) != STATUS_OK ||
         !json_member(config, VERSION_KEY));
    cJSON_Delete(config);
    if (foreign)
        return FAIL(STATUS_USAGE, "a checkpoint would replace %s; name another folder", path);
    return STATUS_OK;
}

/* NaN if the model has none. Without a tokenizer, a model that has room for GPT-2's gets those. */
static double role_token(const struct progress_mark *mark, enum token_role role)
{
    int token = role == ROLE_PADDING ? -1 : GPT2_VOCABULARY - 1;
    if (mark->lineage.has_tokenizer)
        token = mark->lineage.role_tokens[role];
    return token >= 0 && token < mark->shape.vocabulary ? (double)token : NAN;
}

/* The caller frees it. */
static char *config_text(const struct progress_mark *mark)
{
    const struct gpt_shape s = mark->shape;
    static const char *const dropouts[] = {"attn_pdrop", "embd_pdrop", "resid_pdrop"};
    const int dimensions[] = {s.layers, s.width, s.heads, s.vocabulary, s.positions};
    cJSON *config = cJSON_Parse(PLAIN_GPT2);
    json_add_text(cJSON_AddArrayToObject(config, "architectures"), NULL, "GPT2LMHeadModel");
    for (int i = 0; i < COUNT_OF(dimensions); i++)
        json_add_count(config, dimension_keys[i], dimensions[i]);
    for (int i = 0; i < COUNT_OF(dropouts); i++)
        cJSON_AddRawToObject(config, dropouts[i], "0.0");
    cJSON_AddNumberToObject(config, "bos_token_id", role_token(mark, ROLE_BEGIN));
    cJSON_AddNumberToObject(config, "eos_token_id", role_token(mark, ROLE_END));
    if (!isnan(role_token(mark, ROLE_PADDING)))
        cJSON_AddNumberToObject(config, "pad_token_id", role_token(mark, ROLE_PADDING));
    json_add_count(config, VERSION_KEY, CHECKPOINT_VERSION);
    char *text = NULL;
    size_t length = 0;
    FILE *out = allocated(open_memstream(&text, &length));
    json_write(config, out);
    fclose(out);
    cJSON_Delete(config);
    return text;
}

static void add_number(cJSON *metadata, const char *key, double value)
{
    char text[32];
    TEXT_SET(text, "%.17g", value);
    json_add_text(metadata, key, text);
}

static cJSON *describe(const struct progress_mark *mark)
{
    cJSON *metadata = cJSON_CreateObject();
    json_add_text(metadata, "format", "pt"); /* Hugging Face asks for it */
    add_number(metadata, VERSION_KEY, CHECKPOINT_VERSION);
    add_number(metadata, "step", mark->step);
    add_number(metadata, "heads", mark->shape.heads);
    add_number(metadata, "context", mark->shape.context);
    add_number(metadata, "data-tokens", (double)mark->data_tokens);
    add_number(metadata, "micro-batch", mark->micro_batch);
    add_number(metadata, "bucket-size", (double)mark->bucket_bytes);
    json_add_text(metadata, "data-format", token_format_names[mark->format]);
    json_add_text(metadata, "dtype", mark->in_f32 ? "f32" : "bf16");
    if (mark->lineage.name[0])
        json_add_text(metadata, "model-name", mark->lineage.name);
    if (mark->lineage.has_tokenizer)
        json_add_text(metadata, "tokenizer", "yes");
    for (const struct recipe_field *field = recipe_fields; field->name; field++)
        add_number(metadata, field->name, *recipe_value(&mark->recipe, field));
    return metadata;
}

/* Writes a file under a temporary name, syncs it and renames it. With metadata the file holds the
 * sets of tensors, and without it the text. */
static enum status publish(int folder, const char *name, const struct tensor_sets *sets,
                           cJSON *metadata, const char *text)
{
    char partial[64];
    TEXT_SET(partial, PARTIAL_PREFIX "%d", (int)getpid());
    const int fd = openat(folder, partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    if (!out)
        return FAIL(STATUS_ENVIRONMENT, "%s", strerror(errno));
    enum status status = STATUS_OK;
    if (metadata)
        status = safetensors_write(out, sets, metadata);
    else
        fputs(text, out);
    if (status == STATUS_OK &&
        (fflush(out) != 0 || ferror(out) || fsync(fd) != 0 ||
         renameat(folder, partial, folder, name) != 0 || (fsync(folder) != 0 && errno != EINVAL)))
        status = FAIL(STATUS_ENVIRONMENT, "%s", strerror(errno));
    fclose(out);
    unlinkat(folder, partial, 0);
    return status;
}

static void remove_matching(DIR *folder, const char *pattern, const char *kept)
{
    rewinddir(folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fnmatch(pattern, entry->d_name, FNM_EXTMATCH) == 0 && strcmp(entry->d_name, kept) != 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
}

static enum status write_files(DIR *folder, const struct progress_mark *mark,
                               struct tensor_sets sets, cJSON *metadata)
{
    const int fd = dirfd(folder);
    char optimizer[64];
    TEXT_SET(optimizer, OPTIMIZER_FILE_FORMAT, mark->step);
    remove_matching(folder, PARTIAL_PREFIX "*", "");
    if (faccessat(fd, MODEL_FILE, F_OK, 0) != 0) {
        char *config = config_text(mark);
        const enum status status = publish(fd, CONFIG_FILE, NULL, NULL, config);
        free(config);
        TRY(status);
    }

    sets.first_set = SET_MEANS;
    sets.prefixes = set_prefixes + SET_MEANS;
    TRY(publish(fd, optimizer, &sets, metadata, NULL));
    json_add_text(metadata, "optimizer-checksum", json_text(metadata, "checksum"));

    sets.first_set = SET_WEIGHTS;
    sets.prefixes = (const char *const[]){set_prefixes[SET_WEIGHTS], NULL};
    return publish(fd, MODEL_FILE, &sets, metadata, NULL);
}

/* Removes every optimiser file but that of the model on the disk, which after a failure is the old
 * one. */
static void remove_orphans(DIR *folder, const char *directory)
{
    struct safetensors model;
    char text[PATH_MAX];
    TEXT_SET(text, "%s/" MODEL_FILE, directory);
    const bool absent = access(text, F_OK) != 0 && errno == ENOENT;
    if (safetensors_open(&model, text) == STATUS_OK || absent) {
        TEXT_SET(text, OPTIMIZER_FILE_FORMAT,
                 (int)strtol(json_text(model.metadata, "step"), NULL, 10));
        remove_matching(folder, OPTIMIZER_PATTERN, text);
    }
    safetensors_close(&model);
}

enum status checkpoint_write_text(const char *directory, const char *name, const char *text)
{
    DIR *folder = opendir(directory);
    if (!folder)
        return FAIL(STATUS_ENVIRONMENT, "%s", strerror(errno));
    remove_matching(folder, PARTIAL_PREFIX "*", "");
    const enum status status = publish(dirfd(folder), name, NULL, NULL, text);
    closedir(folder);
    return status;
}

enum status checkpoint_write(const char *directory, const struct progress_mark *mark,
                             tensor_source *source, void *context)
{
    DIR *folder = opendir(directory);
    if (!folder)
        return FAIL(STATUS_ENVIRONMENT, "%s", strerror(errno));
    cJSON *metadata = describe(mark);
    const enum status status = write_files(
        folder, mark,
        (struct tensor_sets){.shape = mark->shape, .source = source, .context = context}, metadata);
    char message[FAILURE_TEXT_MAX]; /* remove_orphans() may overwrite it */
    TEXT_SET(message, "%s", failure_text());
    remove_orphans(folder, directory);
    cJSON_Delete(metadata);
    closedir(folder);
    return FAIL(status, "%s", message);
}
