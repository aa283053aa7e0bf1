#include "rank/plan/program_options.h"

#include <string.h>

#include "shared/base/text.h"

enum status program_set_command(struct program_options *program, char *const *words)
{
    for (size_t used = 0; *words; used += strlen(*words++) + 1) {
        if (!text_format(program->words + used, sizeof program->words - used, "%s", *words) ||
            used + strlen(*words) + 1 == sizeof program->words)
            return FAIL(STATUS_USAGE, "the command is longer than %d KiB; put it in a script",
                        COMMAND_BYTES_MAX / 1024);
        program->word_count++;
    }
    return STATUS_OK;
}

struct words program_command(const struct program_options *program)
{
    struct words words = {0};
    for (const char *word = program->words; words.count < program->word_count;
         word += strlen(word) + 1)
        words_add(&words, word);
    return words;
}

bool program_mentions(const struct program_options *program, const char *placeholder)
{
    return memmem(program->words, sizeof program->words, placeholder, strlen(placeholder));
}
