/* The safetensors format: the length of a JSON header, the header, and the tensors' bytes. */
#pragma once

#include <stdio.h>

#include "shared/base/json.h"
#include "shared/gpt2/datafile.h"
#include "shared/gpt2/gpt.h"

struct safetensors {
    struct datafile file;
    cJSON *header;
    const cJSON *metadata; /* strings; may be NULL */
    uint64_t data_start;
};

/* STATUS_USAGE unless the header is sound and the file as long as it says. Close it anyway. */
enum status safetensors_open(struct safetensors *file, const char *path);
void safetensors_close(struct safetensors *file);

/* Reads `prefix` + the tensor's name, which must have its shape and be F32, F16 or BF16, into our
 * order of columns. With `out` NULL it only checks. */
enum status safetensors_read(const struct safetensors *file, const char *prefix,
                             struct gpt_shape shape, const struct tensor *tensor, float *out);

uint64_t safetensors_words(const struct safetensors *file);
/* Adds scramble(word, index) to *sum for the data's 64-bit words from `first` up to `end`. */
enum status safetensors_add_checksum(const struct safetensors *file, uint64_t first, uint64_t end,
                                     uint64_t *sum);

/* Gives a tensor of the set, in our order of columns. */
typedef enum status tensor_source(void *context, int set, const struct tensor *tensor, float *out);

/* One F32 copy of the model's tensors for each prefix; the list ends with NULL. */
struct tensor_sets {
    struct gpt_shape shape;
    const char *const *prefixes;
    int first_set; /* what the source calls the first of them */
    tensor_source *source;
    void *context;
};

/* Adds "checksum" to the metadata and writes the file. Errors of the stream stay in the stream. */
enum status safetensors_write(FILE *out, const struct tensor_sets *sets, cJSON *metadata);
