#include "shared/gpt2/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>

#include "kernels/optimizer.h"
#include "shared/base/text.h"
#include "shared/base/units.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the files are little-endian");

enum { HEADER_BYTES_MAX = 100000000, WORD = sizeof(uint64_t), PIECE_WORDS = 1 << 13 };

static double item_at(const cJSON *entry, const char *key, int index)
{
    return cJSON_GetNumberValue(cJSON_GetArrayItem(json_member(entry, key), index));
}

static uint64_t hash_of(double offset)
{
    return offset >= 0 && offset < 0x1p63 ? scramble(0, (uint64_t)offset) : 0;
}

static enum status read_header(struct safetensors *s, uint64_t length)
{
    char *text = allocate(length, 1);
    const enum status status = datafile_read(&s->file, WORD, length, text);
    if (status == STATUS_OK)
        s->header = cJSON_ParseWithLength(text, length);
    free(text);
    return status;
}

enum status safetensors_open(struct safetensors *s, const char *path)
{
    *s = (struct safetensors){0};
    TRY(datafile_open(&s->file, path));
    uint64_t length = UINT64_MAX;
    if (s->file.size >= WORD)
        TRY(datafile_read(&s->file, 0, WORD, &length));
    if (length <= HEADER_BYTES_MAX && WORD + length <= s->file.size)
        TRY(read_header(s, length));
    if (!cJSON_IsObject(s->header))
        return FAIL(STATUS_USAGE, "%s is truncated or is no safetensors file: it has no header",
                    path);
    s->data_start = WORD + length;
    s->metadata = json_member(s->header, "__metadata__");
    /* This adds a hash of each tensor's end and subtracts one of its start. If the tensors lie end
     * to end, in any order, all cancel but that of the last end. */
    double end = 0;
    uint64_t unmatched = hash_of(0);
    const cJSON *entry = NULL;
    cJSON_ArrayForEach (entry, s->header) {
        const double first = item_at(entry, "data_offsets", 0),
                     last = item_at(entry, "data_offsets", 1);
        unmatched += hash_of(last) - hash_of(first);
        end = fmax(end, last);
    }
    if (unmatched != hash_of(end))
        return FAIL(STATUS_USAGE, "%s is damaged: its tensors overlap or leave gaps", path);
    end += (double)s->data_start;
    if (end != (double)s->file.size)
        return FAIL(STATUS_USAGE, "%s is %s: it has %" PRIu64 " bytes, and its header says %.0f",
                    path, end > (double)s->file.size ? "truncated" : "damaged", s->file.size, end);
    return STATUS_OK;
}

void safetensors_close(struct safetensors *s)
{
    datafile_close(&s->file);
    cJSON_Delete(s->header);
    s->header = NULL;
}

static cJSON *shape_of(const struct tensor *t)
{
    return t->rows ? cJSON_CreateIntArray((int[]){t->rows, t->columns}, 2)
                   : cJSON_CreateIntArray(&t->columns, 1);
}

static enum status check_shape(const struct safetensors *s, const cJSON *entry,
                               const struct tensor *t)
{
    cJSON *wanted = shape_of(t);
    char texts[2][64] = {"no shape", ""};
    const bool same = cJSON_Compare(wanted, json_member(entry, "shape"), true);
    if (cJSON_IsArray(json_member(entry, "shape")))
        cJSON_PrintPreallocated(json_member(entry, "shape"), texts[0], sizeof texts[0] - 1, false);
    cJSON_PrintPreallocated(wanted, texts[1], sizeof texts[1], false);
    cJSON_Delete(wanted);
    if (same)
        return STATUS_OK;
    return FAIL(STATUS_USAGE, "%s does not match config.json: %s is %s, not %s", s->file.path,
                entry->string, texts[0], texts[1]);
}

static float element_at(enum dtype dtype, const unsigned char *data, uint64_t index)
{
    float single = 0;
    if (dtype == DTYPE_F32) {
        memcpy(&single, data + index * sizeof(float), sizeof(float));
        return single;
    }
    uint16_t half = 0;
    memcpy(&half, data + index * sizeof half, sizeof half);
    return (float)(dtype == DTYPE_F16 ? dtype_load(DTYPE_F16, &half, 0)
                                      : dtype_load(DTYPE_BF16, &half, 0));
}

enum status safetensors_read(const struct safetensors *s, const char *prefix,
                             struct gpt_shape shape, const struct tensor *t, float *out)
{
    static const char *const type_names[] = {"F32", "F16", "BF16", NULL};
    static const enum dtype types[] = {DTYPE_F32, DTYPE_F16, DTYPE_BF16};
    char name[96];
    TEXT_SET(name, "%s%s", prefix, t->name);
    const cJSON *entry = json_member(s->header, name);
    if (!entry)
        return FAIL(STATUS_USAGE, "%s does not match config.json: it has no %s", s->file.path,
                    name);
    TRY(check_shape(s, entry, t));
    const int type = text_index(type_names, json_text(entry, "dtype"));
    if (type < 0)
        return FAIL(STATUS_USAGE, "%s: %s is not F32, F16 or BF16", s->file.path, name);
    const uint64_t bytes = t->count * dtype_bytes(types[type]);
    const double begin = item_at(entry, "data_offsets", 0);
    if (!(begin >= 0 && item_at(entry, "data_offsets", 1) - begin == (double)bytes))
        return FAIL(STATUS_USAGE, "%s is damaged: the offsets of %s do not fit its shape",
                    s->file.path, name);
    if (!out)
        return STATUS_OK;
    unsigned char *data = allocate(bytes, 1);
    const enum status status =
        datafile_read(&s->file, s->data_start + (uint64_t)begin, bytes, data);
    for (uint64_t row = 0; status == STATUS_OK && row < t->count; row += t->columns)
        for (int c = 0; c < t->columns; c++)
            out[row + gpt_own_column(shape, t, c)] = element_at(types[type], data, row + c);
    free(data);
    return status;
}

static uint64_t sum_words(const void *data, uint64_t first_index, uint64_t count)
{
    uint64_t sum = 0, word = 0;
    for (uint64_t i = 0; i < count; i++) {
        memcpy(&word, (const char *)data + i * WORD, WORD);
        sum += scramble(word, first_index + i);
    }
    return sum;
}

uint64_t safetensors_words(const struct safetensors *s)
{
    return (s->file.size - s->data_start) / WORD;
}

enum status safetensors_add_checksum(const struct safetensors *s, uint64_t first, uint64_t end,
                                     uint64_t *sum)
{
    uint64_t words[PIECE_WORDS];
    for (; first < end; first += PIECE_WORDS) {
        const uint64_t count = end - first < PIECE_WORDS ? end - first : PIECE_WORDS;
        TRY(datafile_read(&s->file, s->data_start + first * WORD, count * WORD, words));
        *sum += sum_words(words, first, count);
    }
    return STATUS_OK;
}

/* Its length does not depend on the checksum, so it can be written again when that is known. */
static void write_header(FILE *out, const struct tensor_sets *sets, cJSON *metadata,
                         uint64_t checksum)
{
    char text[96];
    TEXT_SET(text, "%016" PRIx64, checksum);
    cJSON_DeleteItemFromObjectCaseSensitive(metadata, "checksum");
    json_add_text(metadata, "checksum", text);
    cJSON *header = cJSON_CreateObject();
    cJSON_AddItemReferenceToObject(header, "__metadata__", metadata);
    uint64_t offset = 0;
    for (const char *const *prefix = sets->prefixes; *prefix; prefix++) {
        for (int i = 0; i < gpt_tensor_count(sets->shape); i++) {
            const struct tensor t = gpt_tensor(sets->shape, i);
            TEXT_SET(text, "%s%s", *prefix, t.name);
            cJSON *entry = json_add_object(header, text);
            json_add_text(entry, "dtype", "F32");
            cJSON_AddItemToObject(entry, "shape", shape_of(&t));
            cJSON *offsets = cJSON_AddArrayToObject(entry, "data_offsets");
            json_add_count(offsets, NULL, (long long)offset);
            offset += t.count * sizeof(float);
            json_add_count(offsets, NULL, (long long)offset);
        }
    }
    char *json = cJSON_PrintUnformatted(header);
    const uint64_t length = round_up(strlen(json), WORD);
    fseek(out, 0, SEEK_SET);
    fwrite(&length, WORD, 1, out);
    fprintf(out, "%-*s", (int)length, json);
    cJSON_free(json);
    cJSON_Delete(header);
}

struct writing {
    FILE *out;
    uint64_t words, checksum;
};

static enum status write_tensor(struct writing *w, const struct tensor_sets *sets, int set,
                                const struct tensor *t)
{
    float *own = allocate(t->count + t->columns, sizeof *own), *line = own + t->count;
    const enum status status = sets->source(sets->context, sets->first_set + set, t, own);
    const uint64_t words = t->columns * sizeof(float) / WORD;
    for (uint64_t row = 0; status == STATUS_OK && row < t->count; row += t->columns) {
        for (int c = 0; c < t->columns; c++)
            line[c] = own[row + gpt_own_column(sets->shape, t, c)];
        w->checksum += sum_words(line, w->words, words);
        w->words += words;
        fwrite(line, WORD, words, w->out);
    }
    free(own);
    return status;
}

enum status safetensors_write(FILE *out, const struct tensor_sets *sets, cJSON *metadata)
{
    struct writing w = {.out = out};
    write_header(out, sets, metadata, 0);
    for (int set = 0; sets->prefixes[set]; set++) {
        for (int i = 0; i < gpt_tensor_count(sets->shape) && !ferror(out); i++) {
            const struct tensor t = gpt_tensor(sets->shape, i);
            TRY(write_tensor(&w, sets, set, &t));
        }
    }
    write_header(out, sets, metadata, w.checksum);
    return STATUS_OK;
}
