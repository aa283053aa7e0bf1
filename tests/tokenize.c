/* tokenize FOLDER FILE BLOCK_BYTES: writes the file's tokens to stdout as 32-bit integers. It lets
 * the tests and scripts/checks/tokenizer-against-hugging-face.py see what train would read. */
#include <stdio.h>
#include <stdlib.h>

#include "shared/gpt2/text_file.h"

static struct tokenizer_files files;
static struct tokenizer tokenizer;
static struct token_list tokens;

static enum status write_tokens(const char *folder, const char *path, uint64_t block_bytes)
{
    struct datafile file;
    TRY(tokenizer_files_read(&files, folder));
    TRY(tokenizer_open(&tokenizer, &files));
    TRY(datafile_open(&file, path));
    for (uint64_t first = 0; first < file.size; first += block_bytes) {
        tokens.count = 0;
        TRY(text_file_encode(&file, &tokenizer, first, first + block_bytes, &tokens));
        if (tokens.count)
            fwrite(tokens.ids, sizeof *tokens.ids, tokens.count, stdout);
    }
    return STATUS_OK;
}

int main(int argc, char **argv)
{
    const uint64_t block_bytes = argc == 4 ? strtoull(argv[3], NULL, 10) : 0;
    const enum status status = block_bytes
                                   ? write_tokens(argv[1], argv[2], block_bytes)
                                   : FAIL(STATUS_USAGE, "usage: tokenize FOLDER FILE BLOCK_BYTES");
    if (status != STATUS_OK)
        fprintf(stderr, "%s\n", failure_text());
    return (int)status;
}
