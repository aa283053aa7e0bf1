/* A folder with config.json and model.safetensors as Hugging Face has them, and beside them
 * optimizer-STEP.safetensors. Replacing model.safetensors, which names its step, is the one act
 * that replaces a checkpoint. */
#pragma once

#include "shared/gpt2/safetensors.h"

enum { CHECKPOINT_VERSION = 1 };
/* The sets of tensors, numbered as their stores are. */
enum { SET_WEIGHTS, SET_MEANS, SET_VARIANCES, SET_COUNT };

/* Where training stands. */
struct progress_mark {
    struct gpt_shape shape;
    struct recipe recipe;
    int step;             /* how many are done */
    uint64_t data_tokens; /* to notice other data */
    /* What only changes the rounding, or how the data is read. */
    int micro_batch;
    uint64_t bucket_bytes;
    enum token_format format;
    bool in_f32;
    struct lineage lineage;
};

struct checkpoint {
    struct progress_mark mark;           /* only the shape, unless opened to resume */
    struct safetensors model, optimizer; /* the latter only to resume */
    const char *prefix;                  /* of the model's tensors */
};

/* Checks all but the checksums, and fails with STATUS_USAGE. It must be closed anyway. */
enum status checkpoint_open(struct checkpoint *checkpoint, const char *directory, bool to_resume);
void checkpoint_close(struct checkpoint *checkpoint);
/* A number that changes when the folder's checkpoint is replaced. It holds only on this node. */
uint64_t checkpoint_identity(const char *directory);
/* True if gpubench wrote the file, which then has a checksum. */
bool checkpoint_is_ours(const struct safetensors *file);
enum status checkpoint_read(const struct checkpoint *checkpoint, int set,
                            const struct tensor *tensor, float *out);

/* STATUS_USAGE if a new run that saved there would replace something. */
enum status checkpoint_check_vacant(const char *directory);
/* Adds a file of text, whole or not at all. */
enum status checkpoint_write_text(const char *directory, const char *name, const char *text);
/* After a failure, the folder's checkpoint is as it was. */
enum status checkpoint_write(const char *directory, const struct progress_mark *mark,
                             tensor_source *source, void *context);
