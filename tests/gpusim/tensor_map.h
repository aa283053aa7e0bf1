/* What the simulator keeps in the opaque bytes of a CUtensorMap. */
#pragma once

#include <stdint.h>

enum { TENSOR_MAP_MAGIC = 0x7e4503a9 };

struct tensor_map {
    uint32_t magic;
    uint32_t element_bytes;
    char *address; /* as the program has it */
    uint64_t columns, rows, stride_bytes;
    uint32_t box_columns, box_rows;
    uint32_t span; /* of the swizzle, in bytes; 16 for none */
};
