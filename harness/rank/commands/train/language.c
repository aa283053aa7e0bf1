#include "rank/commands/train/language.h"

#include <stdlib.h>

#include "rank/commands/train/agree.h"
#include "shared/base/text.h"

/* A few special tokens are made by no merge, in a sound tokenizer too. */
enum { UNREACHABLE_TOKENS_MAX = 16 };

static enum status open_tokenizer(struct language *l, const char *folder)
{
    TRY(tokenizer_files_read(&l->files, folder));
    return tokenizer_open(&l->tokenizer, &l->files);
}

static void warn_of_lost_merges(struct job_start *start, const struct language *l)
{
    char text[FAILURE_TEXT_MAX];
    if (start->cluster.rank != 0 || l->problem[0] ||
        l->tokenizer.unreachable <= UNREACHABLE_TOKENS_MAX)
        return;
    TEXT_SET(text,
             "the tokenizer in %s has %d tokens that none of its merges makes; is its list of "
             "merges truncated?",
             l->files.folder, l->tokenizer.unreachable);
    setup_warn(&start->setup, text);
}

enum status language_choose(struct job_start *start, const char *model_folder, struct language *l)
{
    const char *named = start->arguments.options.train.tokenizer;
    const char *folder = *named ? named : model_folder;
    if (!folder)
        return STATUS_OK;
    l->has_tokenizer = *named || tokenizer_files_present(folder);
    if (l->has_tokenizer && open_tokenizer(l, folder) != STATUS_OK)
        TEXT_SET(l->problem, "%s", failure_text());
    TRY(agree(&start->cluster,
              *named && l->problem[0] ? FAIL(STATUS_USAGE, "%s", l->problem) : STATUS_OK));
    if (agree_on(&start->cluster, folder, tokenizer_files_hash(&l->files)) != STATUS_OK)
        return FAIL(STATUS_USAGE, "%s: the tokenizer is not the same", failure_text());
    warn_of_lost_merges(start, l);
    return STATUS_OK;
}

enum status language_check_usable(const struct language *l)
{
    if (!l->problem[0])
        return STATUS_OK;
    return FAIL(
        STATUS_USAGE,
        "%s\nText needs a tokenizer: name another with --tokenizer, or give files of tokens",
        l->problem);
}

void language_free(struct language *l)
{
    tokenizer_close(&l->tokenizer);
    tokenizer_files_free(&l->files);
}

enum status language_encode(struct language *l, const char *prompt, struct token_list *out)
{
    const size_t length = strlen(prompt);
    TRY(language_check_usable(l));
    if (!l->has_tokenizer) {
        for (size_t i = 0; i < length; i++)
            token_list_add(out, (unsigned char)prompt[i]);
        return STATUS_OK;
    }
    if (splitter_valid_bytes(l->tokenizer.splitter, prompt, length) < length)
        return FAIL(STATUS_USAGE, "it is not UTF-8 text");
    return tokenizer_encode(&l->tokenizer, prompt, length, out);
}

char *language_decode(const struct language *l, const int32_t *tokens, size_t count)
{
    enum { NEVER_IN_UTF8 = 0xff };
    char *bytes = NULL;
    size_t length = 0;
    FILE *out = allocated(open_memstream(&bytes, &length));
    for (size_t i = 0; i < count; i++) {
        const struct tokenizer *t = &l->tokenizer;
        const struct spelling *known = tokens[i] < t->size ? &t->spellings[tokens[i]] : NULL;
        if (known && known->bytes)
            fwrite(known->bytes, 1, known->length, out);
        else
            fputc(!l->has_tokenizer && tokens[i] <= UCHAR_MAX ? tokens[i] : NEVER_IN_UTF8, out);
    }
    fclose(out);
    char *text = text_from_bytes(bytes, length);
    free(bytes);
    return text;
}

int language_end_of_text(const struct language *l)
{
    return l->has_tokenizer ? l->tokenizer.role_tokens[ROLE_END] : NO_TOKEN;
}
