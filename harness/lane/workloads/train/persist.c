/* A replica to and from a checkpoint, one tensor at a time. */
#include <stdlib.h>

#include "lane/workloads/train/trainer.h"
#include "shared/gpt2/checkpoint.h"

_Static_assert((int)SET_WEIGHTS == STORE_WEIGHTS && (int)SET_MEANS == STORE_MEANS &&
                   (int)SET_VARIANCES == STORE_VARIANCES,
               "a set's number is its store's");

static float *place_of(const struct trainer *t, int set, const struct tensor *tensor)
{
    return (float *)t->model.stores[set] + tensor->offset;
}

static enum status load_tensor(struct trainer *t, const struct checkpoint *checkpoint, int set,
                               struct tensor tensor)
{
    float *values = allocate(tensor.count, sizeof *values);
    enum status status = checkpoint_read(checkpoint, set, &tensor, values);
    if (status == STATUS_OK)
        status = stream_upload(t->model.stream, place_of(t, set, &tensor), values,
                               tensor.count * sizeof *values);
    if (status == STATUS_OK)
        status = stream_wait(t->model.stream);
    free(values);
    return status == STATUS_OK ? replicas_tend(&t->replicas) : status;
}

static enum status load_sets(struct trainer *t, const struct checkpoint *checkpoint, int sets)
{
    for (int set = 0; set < sets; set++)
        for (int i = 0; i < gpt_tensor_count(t->task.shape); i++)
            TRY(load_tensor(t, checkpoint, set, gpt_tensor(t->task.shape, i)));
    t->step = checkpoint->mark.step;
    return model_adopt_weights(&t->model);
}

enum status trainer_load(struct trainer *t, const char *directory, bool to_resume)
{
    struct checkpoint checkpoint;
    enum status status = checkpoint_open(&checkpoint, directory, to_resume);
    if (status == STATUS_OK)
        status = load_sets(t, &checkpoint, to_resume ? SET_COUNT : 1);
    checkpoint_close(&checkpoint);
    return status;
}

static enum status fetch(void *trainer, int set, const struct tensor *tensor, float *out)
{
    struct trainer *t = trainer;
    TRY(stream_download(t->model.stream, out, place_of(t, set, tensor),
                        tensor->count * sizeof *out));
    TRY(stream_wait(t->model.stream));
    return replicas_tend(&t->replicas);
}

enum status trainer_save(struct trainer *t, const char *directory)
{
    const struct progress_mark mark = {.shape = t->task.shape,
                                       .recipe = t->task.recipe,
                                       .step = t->step,
                                       .data_tokens = t->data.layout.count,
                                       .micro_batch = t->task.micro_batch,
                                       .bucket_bytes = t->task.bucket_bytes,
                                       .format = t->task.format,
                                       .lineage = t->task.lineage,
                                       .in_f32 = t->model.dtype == DTYPE_F32};
    return checkpoint_write(directory, &mark, fetch, t);
}
