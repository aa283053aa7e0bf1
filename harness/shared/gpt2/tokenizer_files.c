#include "shared/gpt2/tokenizer_files.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "shared/base/files.h"
#include "shared/base/text.h"
#include "shared/base/units.h"
#include "shared/gpt2/checkpoint.h"

const char *const tokenizer_file_names[] = {
    [TOKENIZER_JSON] = "tokenizer.json",
    [TOKENIZER_VOCAB] = "vocab.json",
    [TOKENIZER_MERGES] = "merges.txt",
    [TOKENIZER_CONFIG] = "tokenizer_config.json",
    [TOKENIZER_SPECIAL_TOKENS] = "special_tokens_map.json",
    [TOKENIZER_ADDED_TOKENS] = "added_tokens.json",
    [TOKENIZER_CHAT_TEMPLATE] = "chat_template.jinja",
};

/* A link that leads nowhere counts: copied out of Hugging Face's cache, they all do. */
static bool is_there(const char *folder, int file, char path[PATH_MAX])
{
    struct stat info;
    text_format(path, PATH_MAX, "%s/%s", folder, tokenizer_file_names[file]);
    return lstat(path, &info) == 0;
}

enum status tokenizer_files_read(struct tokenizer_files *files, const char *folder)
{
    *files = (struct tokenizer_files){0};
    TEXT_SET(files->folder, "%s", folder);
    for (size_t n = strlen(files->folder); n > 1 && files->folder[n - 1] == '/'; n--)
        files->folder[n - 1] = '\0';
    for (int i = 0; i < TOKENIZER_FILE_COUNT; i++) {
        char path[PATH_MAX];
        if (!is_there(files->folder, i, path))
            continue;
        if (file_is_special(path))
            return FAIL(STATUS_USAGE, "%s is a pipe or a device, not a file", path);
        TRY(file_read_text(path, 256 * MIB, &files->texts[i]));
    }
    return STATUS_OK;
}

bool tokenizer_files_present(const char *folder)
{
    char path[PATH_MAX];
    for (int i = TOKENIZER_JSON; i <= TOKENIZER_MERGES; i++)
        if (is_there(folder, i, path))
            return true;
    return false;
}

unsigned tokenizer_files_hash(const struct tokenizer_files *files)
{
    unsigned hash = 0;
    for (int i = 0; i < TOKENIZER_FILE_COUNT; i++)
        hash = 31 * hash + (files->texts[i] ? text_hash(files->texts[i]) : 0);
    return hash;
}

void tokenizer_files_free(struct tokenizer_files *files)
{
    for (int i = 0; i < TOKENIZER_FILE_COUNT; i++)
        free(files->texts[i]);
    *files = (struct tokenizer_files){0};
}

enum status tokenizer_files_check_room(const struct tokenizer_files *files, const char *checkpoint)
{
    struct tokenizer_files there;
    enum status status = tokenizer_files_read(&there, checkpoint);
    for (int i = 0; status == STATUS_OK && i < TOKENIZER_FILE_COUNT; i++)
        if (there.texts[i] && (!files->texts[i] || strcmp(there.texts[i], files->texts[i]) != 0))
            status = FAIL(STATUS_USAGE,
                          "%s/%s is not from the tokenizer in %s, and a checkpoint holds only one "
                          "tokenizer; use --tokenizer %s, or another --checkpoint folder",
                          there.folder, tokenizer_file_names[i], files->folder, there.folder);
    tokenizer_files_free(&there);
    return status;
}

enum status tokenizer_files_write(const struct tokenizer_files *files, const char *checkpoint)
{
    char path[PATH_MAX];
    for (int i = 0; i < TOKENIZER_FILE_COUNT; i++)
        if (files->texts[i] && !is_there(checkpoint, i, path))
            TRY(checkpoint_write_text(checkpoint, tokenizer_file_names[i], files->texts[i]));
    return STATUS_OK;
}
