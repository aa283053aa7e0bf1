/* The names that reading and writing a checkpoint share. */
#pragma once

#define CONFIG_FILE "config.json"
#define MODEL_FILE "model.safetensors"
#define OPTIMIZER_FILE_FORMAT "optimizer-%d.safetensors"
#define OPTIMIZER_PATTERN "optimizer-+([0-9]).safetensors"
#define TOKENIZER_FILES_PATTERN                                                                    \
    "@(tokenizer.json|vocab.json|merges.txt|tokenizer_config.json|special_tokens_map.json|"        \
    "added_tokens.json|chat_template.jinja)"
#define CHECKPOINT_FILES_PATTERN                                                                   \
    "@(" CONFIG_FILE "|" MODEL_FILE "|" OPTIMIZER_PATTERN "|" TOKENIZER_FILES_PATTERN ")"
#define PARTIAL_PREFIX ".gpubench-partial-"
#define NOTHING_TO_RESUME "%s holds no checkpoint to resume; to start, leave --resume out"
#define VERSION_KEY "gpubench_checkpoint"

static const char *const set_prefixes[] = {"transformer.", "exp_avg.", "exp_avg_sq.", NULL};

/* config.json's dimensions, in the order of struct gpt_shape. */
static const char *const dimension_keys[] = {"n_layer", "n_embd", "n_head", "vocab_size",
                                             "n_positions"};

/* What makes a configuration GPT-2. An absent member has this value too. */
#define PLAIN_GPT2                                                                                 \
    "{\"model_type\": \"gpt2\", \"activation_function\": \"gelu_new\", \"n_inner\": null, "        \
    "\"layer_norm_epsilon\": 1e-5, \"scale_attn_weights\": true, \"tie_word_embeddings\": true, "  \
    "\"scale_attn_by_inverse_layer_idx\": false, \"add_cross_attention\": false}"
