/* inputs_scan(): reading the data and the checkpoint once, before any worker starts. */
#include <stdlib.h>

#include "rank/commands/train/agree.h"
#include "rank/commands/train/inputs.h"
#include "shared/base/text.h"
#include "shared/gpt2/checkpoint.h"
#include "shared/gpt2/tokens.h"

enum { PIECE_ITEMS = 1 << 23 };

struct scan {
    const struct tokens *tokens;
    int vocabulary;
    const struct safetensors *tensors;
    uint64_t checksum;
};

/* The ranks take pieces in turn, and meet after each so that a slow disk is not taken for a hang.
 */
static enum status share_out(const struct cluster *cluster, uint64_t count, struct scan *scan)
{
    for (uint64_t round = 0; round < count; round += (uint64_t)cluster->size * PIECE_ITEMS) {
        const uint64_t first = round + (uint64_t)cluster->rank * PIECE_ITEMS;
        const uint64_t end = first + PIECE_ITEMS < count ? first + PIECE_ITEMS : count;
        enum status status = STATUS_OK;
        if (first < end && scan->tokens)
            status = tokens_check(scan->tokens, first, end, scan->vocabulary);
        else if (first < end)
            status = safetensors_add_checksum(scan->tensors, first, end, &scan->checksum);
        TRY(agree(cluster, status));
    }
    return STATUS_OK;
}

static enum status scan_data(const struct data_reader *reader, const struct token_layout *known,
                             struct data *data)
{
    const struct cluster *cluster = &reader->start->cluster;
    const int vocabulary = reader->shape.vocabulary;
    struct tokens tokens = {0};
    if (!data->path)
        return STATUS_OK;
    TRY(data_prepare(reader, known, data));
    if (data->layout.source == SOURCE_TEXT) /* its tokens were checked as they were made */
        return STATUS_OK;
    enum status status = agree(cluster, tokens_open(&tokens, data->path, data->layout));
    if (status == STATUS_OK && tokens_can_exceed(&tokens, vocabulary))
        status = share_out(cluster, data->layout.count,
                           &(struct scan){.tokens = &tokens, .vocabulary = vocabulary});
    tokens_close(&tokens);
    return status;
}

static enum status scan_tensors(const struct cluster *cluster, const struct safetensors *file)
{
    struct scan scan = {.tensors = file};
    /* Other programs' files have no checksum. */
    uint64_t words = checkpoint_is_ours(file) ? safetensors_words(file) : 0;
    MPI_Allreduce(MPI_IN_PLACE, &words, 1, MPI_UINT64_T, MPI_MIN, MPI_COMM_WORLD);
    TRY(share_out(cluster, words, &scan));
    MPI_Allreduce(MPI_IN_PLACE, &scan.checksum, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    return agree(cluster,
                 words && scan.checksum != strtoull(json_text(file->metadata, "checksum"), NULL, 16)
                     ? FAIL(STATUS_USAGE, "%s is damaged: its tensors do not match their checksum",
                            file->file.path)
                     : STATUS_OK);
}

static enum status scan_checkpoint(const struct cluster *cluster, const struct train_options *o,
                                   struct checkpoint *checkpoint)
{
    TRY(agree(cluster, checkpoint_open(checkpoint, inputs_saved_folder(o), o->resume)));
    TRY(scan_tensors(cluster, &checkpoint->model));
    return o->resume ? scan_tensors(cluster, &checkpoint->optimizer) : STATUS_OK;
}

static enum status encode_prompt(const struct train_options *o, struct inputs *inputs)
{
    const int vocabulary = inputs->task.shape.vocabulary;
    const bool knows_bytes =
        vocabulary <= BYTE_VALUES || o->format == TOKENS_BYTES || data_is_bytes(&inputs->data);
    if (!inputs->language.has_tokenizer && !knows_bytes)
        return FAIL(STATUS_USAGE, "the model has no tokenizer: add --tokenizer FOLDER, or if it "
                                  "was trained on bytes, --data-format bytes");
    TRY(language_encode(&inputs->language, o->sample, &inputs->prompt));
    for (size_t i = 0; i < inputs->prompt.count; i++)
        if (inputs->prompt.ids[i] >= vocabulary)
            return FAIL(STATUS_USAGE, "it has token %d, outside the vocabulary of %d",
                        inputs->prompt.ids[i], vocabulary);
    return STATUS_OK;
}

enum status inputs_scan(struct job_start *start, struct inputs *inputs)
{
    const struct train_options *o = &start->arguments.options.train;
    const struct cluster *cluster = &start->cluster;
    const struct data_reader reader = {start, &inputs->language, inputs->task.shape,
                                       &inputs->scratch};
    const int context = inputs->task.shape.context;
    const bool root = cluster->rank == 0,
               carries = inputs->language.has_tokenizer && *o->checkpoint;
    TRY(cluster_agree(cluster, root && carries ? tokenizer_files_check_room(&inputs->language.files,
                                                                            o->checkpoint)
                                               : STATUS_OK));
    inputs->data = (struct data){.use = "data", .path = o->data[0] ? o->data : NULL};
    inputs->eval = (struct data){.use = "eval", .path = o->eval[0] ? o->eval : NULL};
    TRY(scan_data(&reader, inputs->keeps_layout ? &inputs->kept_layout : NULL, &inputs->data));
    TRY(scan_data(&reader, NULL, &inputs->eval));
    if (o->sample[0] && encode_prompt(o, inputs) != STATUS_OK)
        return FAIL(STATUS_USAGE, "--sample: %s", failure_text());
    if (inputs_saved_folder(o)) {
        struct checkpoint checkpoint = {0};
        const enum status status = scan_checkpoint(cluster, o, &checkpoint);
        checkpoint_close(&checkpoint);
        TRY(status);
    }
    if (o->data[0] && inputs->saved_tokens)
        inputs_warn_of_change(start, "the number of tokens in --data", (double)inputs->saved_tokens,
                              (double)inputs->data.layout.count);
    if (root)
        inputs_warn_of_doubts(start, inputs);
    if (o->eval[0])
        inputs->eval_tokens = tokens_windows(inputs->eval.layout, context) * context;
    return STATUS_OK;
}
