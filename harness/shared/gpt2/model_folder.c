#include "shared/gpt2/model_folder.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shared/base/text.h"
#include "shared/gpt2/checkpoint_files.h"

#define HUB_WORD "[[:alnum:]]*([[:alnum:]._-])"
#define CACHE_PREFIX "models--"

static bool has(const char *folder, const char *name)
{
    char path[PATH_MAX];
    TEXT_SET(path, "%s/%s", folder, name);
    return access(path, F_OK) == 0;
}

enum status model_folder_check(const char *option, const char *path)
{
    struct stat info;
    if (stat(path, &info) != 0) {
        const int error = errno;
        if (error != ENOENT || fnmatch("?(" HUB_WORD "/)" HUB_WORD, path, FNM_EXTMATCH) != 0)
            return FAIL(STATUS_USAGE, "%s: cannot read %s: %s", option, path, strerror(error));
        return FAIL(STATUS_USAGE,
                    "%s: there is no folder %s. If that names a model on the Hugging Face hub, "
                    "download it first: hf download %s --local-dir %s; then use %s %s",
                    option, path, path, basename(path), option, basename(path));
    }
    if (!S_ISDIR(info.st_mode))
        return FAIL(STATUS_USAGE, "%s: %s is a file; name the folder that it is in", option, path);
    if ((has(path, "snapshots") ||
         fnmatch("*" CACHE_PREFIX "*/snapshots?(/)", path, FNM_EXTMATCH) == 0) &&
        !has(path, CONFIG_FILE))
        return FAIL(STATUS_USAGE,
                    "%s: %s is a part of Hugging Face's cache; name a folder in its snapshots/",
                    option, path);
    return STATUS_OK;
}

enum status model_folder_check_weights(const char *path)
{
    static const char *const forms[][2] = {
        {MODEL_FILE ".index.json", "sharded over several files"},
        {"pytorch_model.bin.index.json", "sharded over several files"},
        {"pytorch_model.bin", "in PyTorch's own format"},
    };
    for (int i = 0; !has(path, MODEL_FILE) && i < COUNT_OF(forms); i++)
        if (has(path, forms[i][0]))
            return FAIL(STATUS_USAGE,
                        "the weights in %s are %s, and gpubench reads one " MODEL_FILE
                        ". Save them so with transformers: "
                        "GPT2LMHeadModel.from_pretrained(FOLDER).save_pretrained(NEW_FOLDER, "
                        "max_shard_size=\"100GB\"); then use --init NEW_FOLDER --tokenizer FOLDER",
                        path, forms[i][1]);
    return STATUS_OK;
}

void model_folder_name(const char *path, char *out, size_t size)
{
    char whole[PATH_MAX];
    TEXT_SET(whole, "%s", path);
    for (size_t n = strlen(whole); n > 1 && whole[n - 1] == '/'; n--)
        whole[n - 1] = '\0';
    if (fnmatch("@(.|..)", basename(whole), FNM_EXTMATCH) == 0 && !realpath(path, whole))
        whole[0] = '\0';
    /* The cache's folders are models--OWNER--NAME/snapshots/COMMIT. */
    char *name = strstr(whole, CACHE_PREFIX), *end = name ? strchr(name, '/') : NULL;
    if (!end || fnmatch("/snapshots/*", end, FNM_PATHNAME) != 0) {
        text_format(out, size, "%s", basename(whole));
    } else {
        *end = '\0';
        name += strlen(CACHE_PREFIX);
        const char *dashes = strstr(name, "--");
        if (dashes)
            text_format(out, size, "%.*s/%s", (int)(dashes - name), name, dashes + 2);
        else
            text_format(out, size, "%s", name);
    }
    text_make_one_line(out);
}
