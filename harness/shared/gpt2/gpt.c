#include "shared/gpt2/gpt.h"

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
const struct gpt_shape gpt_presets[] = {{0},
                                        {4, 128, 4, 256, 128, 128},
                                        {12, 768, 12, 50257, 1024, 1024},
                                        {24, 1024, 16, 50257, 1024, 1024},
                                        {36, 1280, 20, 50257, 1024, 1024},
                                        {48, 1600, 25, 50257, 1024, 1024}};

#define FIELD(name) offsetof(struct recipe, name)
const struct recipe_field recipe_fields[] = {
    {"steps", FIELD(steps), STEPS_LIMIT, true},
    {"batch", FIELD(batch), BATCH_MAX, true},
    {"seed", FIELD(seed), INT32_MAX, true},
    {"warmup-steps", FIELD(warmup_steps), STEPS_LIMIT, true},
    {"decay-steps", FIELD(decay_steps), STEPS_LIMIT, true},
    {"learning-rate", FIELD(learning_rate), INT32_MAX},
    {"weight-decay", FIELD(weight_decay), INT32_MAX},
    {"clip", FIELD(clip), INT32_MAX},
    {0}};

/* Rows and columns in widths; the embeddings' rows are not. */
static const struct {
    const char *name;
    int rows, columns;
} parts[PART_COUNT] = {
    {"ln_1.weight", 0, 1},        {"ln_1.bias", 0, 1},          {"attn.c_attn.bias", 0, 3},
    {"attn.c_proj.bias", 0, 1},   {"ln_2.weight", 0, 1},        {"ln_2.bias", 0, 1},
    {"mlp.c_fc.bias", 0, 4},      {"mlp.c_proj.bias", 0, 1},    {"ln_f.weight", 0, 1},
    {"ln_f.bias", 0, 1},          {"wpe.weight", 0, 1},         {"wte.weight", 0, 1},
    {"attn.c_attn.weight", 1, 3}, {"attn.c_proj.weight", 1, 1}, {"mlp.c_fc.weight", 1, 4},
    {"mlp.c_proj.weight", 4, 1}};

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
    return width * (s.layers * (12 * width + 13) + 2 + s.positions + s.vocabulary);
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
    return part == PART_TOKENS      ? s.vocabulary
           : part == PART_POSITIONS ? s.positions
                                    : parts[part].rows * s.width;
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
    return before + (s.layers - 1) * vectors +
           (part >= PART_QKV ? layer * span(s, PART_QKV, PART_COUNT) : 0);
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
    const int single = index - s.layers * LAYER_VECTORS, matrix = single - SINGLES;
    const int layer = single < 0 ? index / LAYER_VECTORS : matrix < 0 ? 0 : matrix / LAYER_MATRICES;
    const int part = single < 0   ? index % LAYER_VECTORS
                     : matrix < 0 ? PART_FINAL_GAIN + single
                                  : PART_QKV + matrix % LAYER_MATRICES;
    struct tensor t = {part, "", rows_of(s, part), parts[part].columns * s.width,
                       gpt_offset(s, layer, part)};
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
    return (within / depth * 3 + column / s.width) * depth + within % depth;
}
