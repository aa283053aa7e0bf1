#include "shared/gpt2/npy.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/text.h"

#define MAGIC "\x93NUMPY"
#define DAMAGED "its header is truncated or damaged"
#define TOKENS_MAX ((uint64_t)1 << 56)

/* The header is a Python dict: {'descr': '<u2', 'fortran_order': False, 'shape': (100,), } */
static const char *value_of(const char *header, const char *quoted_key)
{
    const char *key = strstr(header, quoted_key);
    if (!key)
        return "";
    key += strlen(quoted_key);
    return key + strspn(key, ": ");
}

static enum status read_type(const char *type, struct token_layout *layout)
{
    if (strlen(type) < 5)
        return FAIL(STATUS_USAGE, DAMAGED);
    if (type[0] != '\'' || !strchr("ui", type[2]) || !strchr("1248", type[3]) || type[4] != '\'')
        return FAIL(STATUS_USAGE,
                    "not of integers: its type is %.*s. Save one flat array of tokens",
                    (int)strcspn(type, ",\n"), type);
    layout->is_signed = type[2] == 'i';
    layout->bytes_each = type[3] - '0';
    if (type[1] == '>' && layout->bytes_each > 1)
        return FAIL(STATUS_USAGE, "it is big-endian. Save it with .astype('<u4')");
    return STATUS_OK;
}

static enum status read_shape(const char *shape, bool by_columns, struct token_layout *layout)
{
    int long_dimensions = 0;
    if (*shape++ != '(')
        return FAIL(STATUS_USAGE, DAMAGED);
    for (layout->count = 1; isdigit((unsigned char)*shape); shape += strspn(shape, "L, ")) {
        char *end = NULL;
        const uint64_t length = strtoull(shape, &end, 10);
        if (length > TOKENS_MAX || (length && layout->count > TOKENS_MAX / length))
            return FAIL(STATUS_USAGE, DAMAGED);
        layout->count *= length;
        long_dimensions += length > 1;
        shape = end;
    }
    if (*shape != ')')
        return FAIL(STATUS_USAGE, DAMAGED);
    if (by_columns && long_dimensions > 1)
        return FAIL(STATUS_USAGE, "it is stored by columns. Save it with .flatten()");
    return STATUS_OK;
}

enum status npy_read_header(const unsigned char *head, size_t size, struct token_layout *layout)
{
    enum { VERSION_AT = 6, LENGTH_AT = 8 };
    uint32_t length = 0;
    if (size < strlen(MAGIC) || memcmp(head, MAGIC, strlen(MAGIC)) != 0)
        return STATUS_OK;
    if (size < LENGTH_AT + sizeof length || head[VERSION_AT] < 1 || head[VERSION_AT] > 3)
        return FAIL(STATUS_USAGE, DAMAGED);
    const size_t length_bytes = head[VERSION_AT] == 1 ? 2 : 4, at = LENGTH_AT + length_bytes;
    memcpy(&length, head + LENGTH_AT, length_bytes);
    if (length > size - at)
        return FAIL(STATUS_USAGE, DAMAGED);

    char *header = allocated(strndup((const char *)head + at, length));
    *layout = (struct token_layout){.source = SOURCE_NPY, .start = at + length};
    enum status status = read_type(value_of(header, "'descr'"), layout);
    if (status == STATUS_OK)
        status = read_shape(value_of(header, "'shape'"),
                            text_starts(value_of(header, "'fortran_order'"), "True"), layout);
    free(header);
    return status;
}
