/* What the model's tokens mean: the run's tokenizer, or with none, bytes. */
#pragma once

#include "rank/launch/job_start.h"
#include "shared/gpt2/tokenizer.h"

/* Zeroed, it has no tokenizer. */
struct language {
    bool has_tokenizer;
    struct tokenizer_files files;
    struct tokenizer tokenizer;
    /* Why the tokenizer beside the weights cannot be used, or "". Token files do not need it. */
    char problem[FAILURE_TEXT_MAX];
};

/* Collective. Takes --tokenizer, or else the one in `model_folder`, which may be NULL. */
enum status language_choose(struct job_start *start, const char *model_folder,
                            struct language *language);
/* Fails with the problem, if there is one. */
enum status language_check_usable(const struct language *language);
void language_free(struct language *language);

/* Adds the prompt's tokens to the list. */
enum status language_encode(struct language *language, const char *prompt, struct token_list *out);
/* As UTF-8, with U+FFFD for bytes that are not. The caller frees it. */
char *language_decode(const struct language *language, const int32_t *tokens, size_t count);
/* Its token for the end of a text, or NO_TOKEN. */
int language_end_of_text(const struct language *language);
