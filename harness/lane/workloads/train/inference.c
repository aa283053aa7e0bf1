/* Using a replica without training it: the loss on a file, and the next token of a text. */
#include <math.h>
#include <stdlib.h>

#include "lane/workloads/train/trainer.h"

/* Each length of text needs products of its own, so lengths are rounded up to few. */
enum { LENGTH_GRANULE = 32 };

/* Replicas work on different tokens here, so the others say nothing about this one's GPU. */
static enum status blew_up(const char *what)
{
    failure_set("%s is NaN or infinite", what);
    failure_attach((struct failure){.cause = CAUSE_BLEW_UP});
    return STATUS_WRONG;
}

static enum status sum_windows(struct trainer *t, const struct tokens *file, double *sum)
{
    const struct gpt_shape shape = t->task.shape;
    const int width = t->task.micro_batch;
    const uint64_t windows = tokens_windows(file->layout, shape.context), ranks = t->replicas.ranks;
    const uint64_t end = windows * (t->replicas.rank + 1) / ranks;
    for (uint64_t first = windows * t->replicas.rank / ranks; first < end; first += width) {
        /* In a last pass that is not full, the other places keep their earlier tokens. */
        const int used = end - first < (uint64_t)width ? (int)(end - first) : width;
        for (int i = 0; i < used; i++)
            TRY(tokens_read(file, shape, (first + i) * shape.context, t->tokens + i, width));
        TRY(model_forward(&t->model, t->tokens, 0, t->losses));
        TRY(stream_wait(t->model.stream));
        for (uint64_t row = 0; row < (uint64_t)width * shape.context; row++)
            *sum += row % width < (uint64_t)used ? t->losses[row] : 0;
    }
    return isfinite(*sum) ? STATUS_OK : blew_up("the evaluation loss");
}

enum status trainer_evaluate(struct trainer *t, const char *path, struct token_layout layout,
                             double *loss_sum)
{
    struct tokens file;
    enum status status = tokens_open(&file, path, layout);
    *loss_sum = 0;
    if (status == STATUS_OK)
        status = sum_windows(t, &file, loss_sum);
    tokens_close(&file);
    return status;
}

static enum status predict(struct trainer *t, const struct recent_tokens *recent, float *logits,
                           int *next)
{
    /* The same buffers, as one short sequence. No token sees the padding after it. */
    struct model one = t->model;
    one.sequences = 1;
    one.shape.context = (int)smaller(round_up(recent->count, LENGTH_GRANULE), one.shape.context);
    for (int i = 0; i <= one.shape.context; i++)
        t->tokens[i] = i < recent->count ? recent->tokens[i] : 0;
    TRY(model_logits(&one, t->tokens, recent->count - 1, logits));
    *next = 0;
    for (int token = 0; token < one.shape.vocabulary; token++) {
        if (!isfinite(logits[token]))
            return blew_up("the model's output for --sample");
        if (logits[token] > logits[*next])
            *next = token;
    }
    return STATUS_OK;
}

enum status trainer_predict(struct trainer *t, const struct recent_tokens *recent, int *next)
{
    float *logits = allocate((size_t)t->task.shape.vocabulary, sizeof *logits);
    const enum status status = predict(t, recent, logits, next);
    free(logits);
    return status;
}
