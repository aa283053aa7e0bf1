/* GPT-2 as ranks and lanes both know it: its shape, where its weights lie, what training it takes.
 * Nothing here touches a device. */
#pragma once

#include "kernels/dtype.h"
#include "shared/base/status.h"

enum {
    LAYERS_MAX = 1024,
    WIDTH_MAX = 1 << 16,
    CONTEXT_MAX = 1 << 16,
    VOCABULARY_MAX = 1 << 20,
    BATCH_MAX = 1 << 20,
    GPT_NAME_MAX = 48,
    STEPS_LIMIT = 1000000000,
};

struct gpt_shape {
    int layers, width, heads, vocabulary;
    int positions; /* that it has embeddings for */
    int context;   /* tokens in a sequence; at most `positions` */
};

/* By index; the names end with NULL. PRESET_AUTO has no shape. */
enum { PRESET_AUTO, PRESET_TINY, PRESET_GPT2 };
extern const char *const gpt_preset_names[];
extern const struct gpt_shape gpt_presets[];

/* STATUS_USAGE unless such a model can be built. */
enum status gpt_check_shape(struct gpt_shape shape);
/* A preset's name, or "l6-w768-h12-c1024-v50257". */
void gpt_name(struct gpt_shape shape, char *out, size_t size);
uint64_t gpt_parameters(struct gpt_shape shape);
/* Forward and backward, counted as the PaLM paper does: 6 for each weight that multiplies, and
 * attention without its causal saving. */
double gpt_flops_per_token(struct gpt_shape shape);

/* The hyperparameters. All are doubles, so that one table can describe them. */
struct recipe {
    double steps, batch, seed, warmup_steps, decay_steps;
    double learning_rate, weight_decay, clip;
};

/* Each under its option's name. Ends with an entry that has none. */
extern const struct recipe_field {
    const char *name;
    size_t offset;
    double most;
    bool whole;
} recipe_fields[];

static inline double *recipe_value(const struct recipe *recipe, const struct recipe_field *field)
{
    return (double *)((char *)recipe + field->offset);
}

/* Steps count from 0. */
double recipe_learning_rate(const struct recipe *recipe, int step);

enum token_format { TOKENS_AUTO, TOKENS_BYTES, TOKENS_U16, TOKENS_U32, TOKENS_TEXT };
extern const char *const token_format_names[];

enum attention_path { ATTENTION_AUTO, ATTENTION_FUSED, ATTENTION_UNFUSED };
extern const char *const attention_path_names[];

/* Under auto, the two paths agree if no head at any token differs by more than this share. Rounding
 * to bf16 alone gives up to about 0.02. */
#define ATTENTION_TOLERANCE 0.06

struct why_not {
    char text[96];
};

/* Why fused attention cannot serve this model, or "" if it can. */
struct why_not gpt_why_not_fused(struct gpt_shape shape, enum dtype dtype);

/* The special tokens that a model's configuration names. */
enum token_role { ROLE_BEGIN, ROLE_END, ROLE_PADDING, ROLE_COUNT };

/* What a checkpoint records of where its model and its tokens come from. */
struct lineage {
    char name[128]; /* of the model that --init gave, or "" */
    bool has_tokenizer;
    int role_tokens[ROLE_COUNT]; /* the tokenizer's, or -1 */
};

/* Everything that a lane needs in order to train, but for its files. */
struct train_task {
    struct gpt_shape shape;
    struct recipe recipe;
    int micro_batch; /* sequences in one pass; divides the lane's share of the batch */
    enum token_format format;
    struct lineage lineage;
    uint64_t bucket_bytes;
    enum attention_path attention;
    bool users_recipe; /* true for the train command, whose settings can give NaN on sound GPUs */
    bool fits_only_fused; /* under auto: there is no room to fall back on the unfused path */
};

/* True if the lane will try both paths of attention before it trains. */
bool gpt_tries_attention(const struct train_task *task, enum dtype dtype);
/* The model of one layer that it tries them on. */
struct train_task gpt_attention_trial(const struct train_task *task);

/* The weights are one array: all vectors, then the embeddings, then each layer's matrices. Weight
 * decay starts at the embeddings, and the backward pass finishes the array from its end. */
enum part {
    /* One in each layer. */
    PART_NORM1_GAIN,
    PART_NORM1_BIAS,
    PART_QKV_BIAS,
    PART_MIX_BIAS,
    PART_NORM2_GAIN,
    PART_NORM2_BIAS,
    PART_EXPAND_BIAS,
    PART_SHRINK_BIAS,
    /* One in the model. */
    PART_FINAL_GAIN,
    PART_FINAL_BIAS,
    PART_POSITIONS,
    PART_TOKENS,
    /* One in each layer. */
    PART_QKV,    /* (C, 3C), where C is the width */
    PART_MIX,    /* (C, C): attention's output projection */
    PART_EXPAND, /* (C, 4C): the MLP's first matrix */
    PART_SHRINK, /* (4C, C): its second */
    PART_COUNT
};

/* A matrix is inputs by outputs, as Hugging Face has it. A vector has 0 rows. */
struct tensor {
    enum part part;
    char name[48]; /* Hugging Face's, without "transformer." */
    int rows, columns;
    uint64_t offset, count;
};

int gpt_tensor_count(struct gpt_shape shape);
/* In order of their offsets. */
struct tensor gpt_tensor(struct gpt_shape shape, int index);
uint64_t gpt_offset(struct gpt_shape shape, int layer, enum part part);
/* Of the whole array, with the zeros between tensors and after the vocabulary. */
uint64_t gpt_weight_count(struct gpt_shape shape);
int gpt_padded_vocabulary(struct gpt_shape shape);
/* Files have all queries, then all keys, then all values. We keep each head's three together, so
 * that heads lie at equal strides. Gives our column for a file's. */
int gpt_own_column(struct gpt_shape shape, const struct tensor *tensor, int column);
