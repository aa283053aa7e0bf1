#include "shared/gpt2/gpt.h"

#include "kernels/attention.h"
#include "kernels/optimizer.h"
#include "kernels/transformer.h"
#include "shared/base/text.h"
#include "shared/base/units.h"

#define FINAL_RATE_SHARE 0.1
enum {
    VOCABULARY_GRANULE = 64,
    LAYER_VECTORS = PART_FINAL_GAIN,
    SINGLES = PART_QKV - LAYER_VECTORS
};
enum { LAYER_MATRICES = PART_COUNT - PART_QKV };

const char *const gpt_preset_names[] = {"auto",       "tiny",    "gpt2", "gpt2-medium",
                                        "gpt2-large", "gpt2-xl", NULL};
/* In the order of the names. */
const struct gpt_shape gpt_presets[] = {
    {0},
    {.layers = 4, .width = 128, .heads = 4, .vocabulary = 256, .positions = 128, .context = 128},
    {.layers = 12,
     .width = 768,
     .heads = 12,
     .vocabulary = 50257,
     .positions = 1024,
     .context = 1024},
    {.layers = 24,
     .width = 1024,
     .heads = 16,
     .vocabulary = 50257,
     .positions = 1024,
     .context = 1024},
    {.layers = 36,
     .width = 1280,
     .heads = 20,
     .vocabulary = 50257,
     .positions = 1024,
     .context = 1024},
    {.layers = 48,
     .width = 1600,
     .heads = 25,
     .vocabulary = 50257,
     .positions = 1024,
     .context = 1024},
};

#define FIELD(name) offsetof(struct recipe, name)
const struct recipe_field recipe_fields[] = {
    {.name = "steps", .offset = FIELD(steps), .most = STEPS_LIMIT, .whole = true},
    {.name = "batch", .offset = FIELD(batch), .most = BATCH_MAX, .whole = true},
    {.name = "seed", .offset = FIELD(seed), .most = INT32_MAX, .whole = true},
    {.name = "warmup-steps", .offset = FIELD(warmup_steps), .most = STEPS_LIMIT, .whole = true},
    {.name = "decay-steps", .offset = FIELD(decay_steps), .most = STEPS_LIMIT, .whole = true},
    {.name = "learning-rate", .offset = FIELD(learning_rate), .most = INT32_MAX},
    {.name = "weight-decay", .offset = FIELD(weight_decay), .most = INT32_MAX},
    {.name = "clip", .offset = FIELD(clip), .most = INT32_MAX},
    {0}};

/* Rows and columns are multiples of the model's width. A vector has no rows, and rows_of() gives
 * those of the two embeddings. */
static const struct {
    const char *name;
    int rows, columns;
} parts[PART_COUNT] = {
    [PART_NORM1_GAIN] = {.name = "ln_1.weight", .columns = 1},
    [PART_NORM1_BIAS] = {.name = "ln_1.bias", .columns = 1},
    [PART_QKV_BIAS] = {.name = "attn.c_attn.bias", .columns = 3},
    [PART_MIX_BIAS] = {.name = "attn.c_proj.bias", .columns = 1},
    [PART_NORM2_GAIN] = {.name = "ln_2.weight", .columns = 1},
    [PART_NORM2_BIAS] = {.name = "ln_2.bias", .columns = 1},
    [PART_EXPAND_BIAS] = {.name = "mlp.c_fc.bias", .columns = 4},
    [PART_SHRINK_BIAS] = {.name = "mlp.c_proj.bias", .columns = 1},
    [PART_FINAL_GAIN] = {.name = "ln_f.weight", .columns = 1},
    [PART_FINAL_BIAS] = {.name = "ln_f.bias", .columns = 1},
    [PART_POSITIONS] = {.name = "wpe.weight", .columns = 1},
    [PART_TOKENS] = {.name = "wte.weight", .columns = 1},
    [PART_QKV] = {.name = "attn.c_attn.weight", .rows = 1, .columns = 3},
    [PART_MIX] = {.name = "attn.c_proj.weight", .rows = 1, .columns = 1},
    [PART_EXPAND] = {.name = "mlp.c_fc.weight", .rows = 1, .columns = 4},
    [PART_SHRINK] = {.name = "mlp.c_proj.weight", .rows = 4, .columns = 1},
};

enum status gpt_check_shape(struct gpt_shape s)
{
    if (s.width % PACK)
        return FAIL(STATUS_USAGE, "a width of %d is not a multiple of %d", s.width, PACK);
    if (s.width % s.heads)
        return FAIL(STATUS_USAGE, "%d heads cannot share a width of %d", s.heads, s.width);
    if (s.context > s.positions)
        return FAIL(STATUS_USAGE, "a context of %d is longer than the model's %d positions",
                    s.context, s.positions);
    return STATUS_OK;
}

void gpt_name(struct gpt_shape s, char *out, size_t size)
{
    text_format(out, size, "l%d-w%d-h%d-c%d-v%d", s.layers, s.width, s.heads, s.context,
                s.vocabulary);
    for (int i = 0; gpt_preset_names[i]; i++)
        if (memcmp(&s, &gpt_presets[i], sizeof s) == 0)
            text_format(out, size, "%s", gpt_preset_names[i]);
}

uint64_t gpt_parameters(struct gpt_shape s)
{
    const uint64_t width = (uint64_t)s.width;
    const uint64_t matrices = 12 * width * width, vectors = 13 * width; /* of one layer */
    const uint64_t final_norm = 2 * width, embeddings = width * (s.positions + s.vocabulary);
    return s.layers * (matrices + vectors) + final_norm + embeddings;
}

double gpt_flops_per_token(struct gpt_shape s)
{
    return 6 * ((double)gpt_parameters(s) - (double)s.positions * s.width) +
           12.0 * s.layers * s.width * s.context;
}

double recipe_learning_rate(const struct recipe *r, int step)
{
    if (step < r->warmup_steps)
        return r->learning_rate * (step + 1) / r->warmup_steps;
    const double done =
        fmin(1, (step - r->warmup_steps) / fmax(1, r->decay_steps - r->warmup_steps));
    return r->learning_rate *
           (FINAL_RATE_SHARE + (1 - FINAL_RATE_SHARE) * (1 + cos(M_PI * done)) / 2);
}

int gpt_padded_vocabulary(struct gpt_shape s)
{
    return (int)round_up((uint64_t)s.vocabulary, VOCABULARY_GRANULE);
}

static int rows_of(struct gpt_shape s, int part)
{
    if (part == PART_TOKENS)
        return s.vocabulary;
    if (part == PART_POSITIONS)
        return s.positions;
    return parts[part].rows * s.width;
}

/* The room that one of each part from `first` up to `end` takes. */
static uint64_t span(struct gpt_shape s, int first, int end)
{
    uint64_t total = 0;
    for (int part = first; part < end; part++) {
        const uint64_t rows = part == PART_TOKENS ? gpt_padded_vocabulary(s) : rows_of(s, part);
        total += round_up((rows ? rows : 1) * parts[part].columns * s.width, WEIGHT_GRANULE);
    }
    return total;
}

uint64_t gpt_offset(struct gpt_shape s, int layer, enum part part)
{
    const uint64_t vectors = span(s, 0, PART_FINAL_GAIN), before = span(s, 0, part);
    if (part < PART_FINAL_GAIN)
        return before + layer * vectors;
    /* `before` has one layer's vectors, and all the other layers' come before this part too. */
    const uint64_t in_first_layer = before + (s.layers - 1) * vectors;
    if (part < PART_QKV)
        return in_first_layer;
    return in_first_layer + layer * span(s, PART_QKV, PART_COUNT);
}

uint64_t gpt_weight_count(struct gpt_shape s)
{
    return gpt_offset(s, s.layers, PART_QKV);
}

int gpt_tensor_count(struct gpt_shape s)
{
    return s.layers * (LAYER_VECTORS + LAYER_MATRICES) + SINGLES;
}

struct tensor gpt_tensor(struct gpt_shape s, int index)
{
    /* The index, counted from the first of the model's own parts and from the first matrix. */
    const int single = index - s.layers * LAYER_VECTORS, matrix = single - SINGLES;
    int layer = 0, part = PART_FINAL_GAIN + single;
    if (single < 0) {
        layer = index / LAYER_VECTORS;
        part = index % LAYER_VECTORS;
    } else if (matrix >= 0) {
        layer = matrix / LAYER_MATRICES;
        part = PART_QKV + matrix % LAYER_MATRICES;
    }
    struct tensor t = {.part = part,
                       .rows = rows_of(s, part),
                       .columns = parts[part].columns * s.width,
                       .offset = gpt_offset(s, layer, part)};
    t.count = (uint64_t)(t.rows ? t.rows : 1) * t.columns;
    if (single < 0 || matrix >= 0)
        TEXT_SET(t.name, "h.%d.", layer);
    TEXT_ADD(t.name, "%s", parts[part].name);
    return t;
}

int gpt_own_column(struct gpt_shape s, const struct tensor *tensor, int column)
{
    if (tensor->part != PART_QKV && tensor->part != PART_QKV_BIAS)
        return column;
    const int depth = s.width / s.heads, within = column % s.width;
    const int which = column / s.width, head = within / depth;
    /* From (3, heads, depth) to (heads, 3, depth). */
    return (head * 3 + which) * depth + within % depth;
}

const char *const attention_path_names[] = {"auto", "fused", "unfused", NULL};

struct why_not gpt_why_not_fused(struct gpt_shape shape, enum dtype dtype)
{
    const int depth = shape.width / shape.heads;
    struct why_not why = {""};
    if (dtype != DTYPE_BF16)
        TEXT_SET(
            why.text,
            "fused attention needs a GPU of compute capability 8.0 or later, and bf16, not f32");
    else if (!attention_has_depth(depth))
        TEXT_SET(why.text, "fused attention needs heads of depth 64 or 128, not %d", depth);
    return why;
}

bool gpt_tries_attention(const struct train_task *task, enum dtype dtype)
{
    return task->attention == ATTENTION_AUTO && !*gpt_why_not_fused(task->shape, dtype).text;
}

struct train_task gpt_attention_trial(const struct train_task *task)
{
    /* Unfused attention needs memory for the square of the context. At a longer one it would only
     * fall further behind. */
    enum { TRIAL_CONTEXT_MAX = 2048 };
    struct train_task trial = *task;
    trial.shape.layers = trial.shape.vocabulary = 1;
    trial.shape.context = trial.shape.positions =
        (int)smaller(task->shape.context, TRIAL_CONTEXT_MAX);
    return trial;
}
