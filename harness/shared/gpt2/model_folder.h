/* The folder that --init or --tokenizer names: what people give in its place, and its name. */
#pragma once

#include "shared/base/status.h"

/* Each is STATUS_USAGE with what to do. The first, unless the path is a folder. */
enum status model_folder_check(const char *option, const char *path);
/* The second, if the folder has its weights in another form than one model.safetensors. */
enum status model_folder_check_weights(const char *path);

/* The folder's own name, or in Hugging Face's cache the model's, as in "distilbert/distilgpt2". */
void model_folder_name(const char *path, char *out, size_t size);
