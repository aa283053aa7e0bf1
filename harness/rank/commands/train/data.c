#include "rank/commands/train/data.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "rank/commands/train/agree.h"
#include "shared/base/clock.h"
#include "shared/base/files.h"
#include "shared/base/log.h"
#include "shared/base/text.h"
#include "shared/base/units.h"
#include "shared/gpt2/text_file.h"

#define BLOCK_BYTES MIB
#define PROGRESS_SECONDS 10.0

struct tokenising {
    const struct data_reader *reader;
    const struct datafile *text;
    struct data *data;
    struct token_list block;
    int fd;
};

static enum status cannot_keep(const struct data *data)
{
    return FAIL(STATUS_ENVIRONMENT,
                "cannot keep the tokens of %s in %s: %s; set TMPDIR to a local folder with room "
                "for them",
                data->path, data->tokens_path, strerror(errno));
}

static enum status open_scratch(struct tokenising *t)
{
    const struct cluster *cluster = &t->reader->start->cluster;
    struct guard *scratch = t->reader->scratch;
    const bool starts = cluster->local_rank == 0 && !scratch->connected;
    TRY(agree(cluster, starts ? guard_start(scratch) : STATUS_OK));
    MPI_Bcast(scratch->directory, sizeof scratch->directory, MPI_CHAR, 0, cluster->node);
    TEXT_SET(t->data->tokens_path, "%s/%s-tokens", scratch->directory, t->data->use);
    t->fd = open(t->data->tokens_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return agree(cluster, t->fd < 0 ? cannot_keep(t->data) : STATUS_OK);
}

static enum status encode_block(struct tokenising *t, uint64_t first)
{
    struct language *language = t->reader->language;
    const int vocabulary = t->reader->shape.vocabulary;
    t->block.count = 0;
    TRY(text_file_encode(t->text, &language->tokenizer, first, first + BLOCK_BYTES, &t->block));
    for (size_t i = 0; i < t->block.count; i++)
        if (t->block.ids[i] >= vocabulary)
            return FAIL(
                STATUS_USAGE,
                "the tokenizer in %s does not fit the model: it gives token %d for %s, and "
                "the model's vocabulary is %d. Use the model's own tokenizer, or enlarge the "
                "model: a saved one with resize_token_embeddings in transformers, a new one "
                "with --vocab",
                language->files.folder, t->block.ids[i], t->data->path, vocabulary);
    return STATUS_OK;
}

static enum status write_block(struct tokenising *t, uint64_t first_token)
{
    const size_t each = (size_t)t->data->layout.bytes_each, count = t->block.count;
    char *packed = allocate(count, each);
    for (size_t i = 0; i < count; i++)
        memcpy(packed + i * each, &t->block.ids[i], each); /* its lower bytes come first */
    const bool written = lseek(t->fd, (off_t)(first_token * each), SEEK_SET) >= 0 &&
                         file_write_all(t->fd, packed, count * each);
    const enum status status = written ? STATUS_OK : cannot_keep(t->data);
    free(packed);
    return status;
}

/* In each round, every rank of a node takes one block, and writes it after the lower ranks'. */
static enum status take_rounds(struct tokenising *t)
{
    const struct cluster *cluster = &t->reader->start->cluster;
    double said = clock_seconds();
    for (uint64_t done = 0; cluster_combine(cluster, done < t->text->size, clock_seconds());) {
        TRY(agree(cluster, encode_block(t, done + (uint64_t)cluster->local_rank * BLOCK_BYTES)));
        uint64_t own = t->block.count, up_to_own = 0, all = 0;
        MPI_Scan(&own, &up_to_own, 1, MPI_UINT64_T, MPI_SUM, cluster->node);
        MPI_Allreduce(&own, &all, 1, MPI_UINT64_T, MPI_SUM, cluster->node);
        TRY(agree(cluster, write_block(t, t->data->layout.count + up_to_own - own)));
        t->data->layout.count += all;
        done += (uint64_t)cluster->local_size * BLOCK_BYTES;
        if (cluster->rank == 0 && done < t->text->size &&
            clock_seconds() > said + PROGRESS_SECONDS) {
            log_message("tokenising %s: %" PRIu64 "%%", t->data->path, 100 * done / t->text->size);
            said = clock_seconds();
        }
    }
    return STATUS_OK;
}

static enum status tokenise(const struct data_reader *reader, const struct datafile *text,
                            struct data *data)
{
    struct tokenising t = {.reader = reader, .text = text, .data = data, .fd = -1};
    TRY(agree(&reader->start->cluster, language_check_usable(reader->language)));
    data->layout.bytes_each = reader->shape.vocabulary > UINT16_MAX + 1 ? 4 : 2;
    enum status status = open_scratch(&t);
    if (status == STATUS_OK)
        status = take_rounds(&t);
    file_close(&t.fd);
    token_list_free(&t.block);
    return status;
}

bool data_layout_of_count(const char *path, enum token_format format, uint64_t count,
                          struct token_layout *layout)
{
    struct datafile file;
    const bool opened = datafile_open(&file, path) == STATUS_OK;
    *layout = token_layout_by_name(&file, format);
    datafile_close(&file);
    return opened && format != TOKENS_TEXT && layout->count == count;
}

static enum status prepare(const struct data_reader *reader, const struct token_layout *known,
                           struct datafile *file, struct data *data)
{
    const struct cluster *cluster = &reader->start->cluster;
    const enum token_format format = reader->start->arguments.options.train.format;
    const int context = reader->shape.context;
    TRY(agree(cluster, datafile_open(file, data->path)));
    data->bytes = file->size;
    TRY(agree_on(cluster, data->path, data->bytes));
    if (known)
        data->layout = *known;
    else
        TRY(agree(cluster,
                  token_layout_find(file, format, reader->language->has_tokenizer, &data->layout)));
    TRY(agree_on(cluster, data->path, data->layout.source));
    TEXT_SET(data->tokens_path, "%s", data->path);
    TEXT_SET(data->read_as, "%s", token_layout_words(data->layout).description);
    if (data->layout.source == SOURCE_TEXT) {
        TRY(tokenise(reader, file, data));
        TEXT_ADD(data->read_as, ", with the tokenizer in %s", reader->language->files.folder);
    }
    const uint64_t count = data->layout.count;
    TRY(agree_on(cluster, data->path, count));
    if (count <= (uint64_t)context)
        return FAIL(STATUS_USAGE,
                    "%s is too short: it has %" PRIu64 " token%s, and a context of %d needs %d%s",
                    data->path, count, text_plural((long long)count), context, context + 1,
                    count > 1 ? "; use more data, or a smaller --context" : "");
    return STATUS_OK;
}

enum status data_prepare(const struct data_reader *reader, const struct token_layout *known,
                         struct data *data)
{
    struct datafile file = {0};
    const enum status status = prepare(reader, known, &file, data);
    datafile_close(&file);
    return status;
}
