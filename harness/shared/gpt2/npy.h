/* The header of NumPy's .npy files. */
#pragma once

#include "shared/gpt2/token_layout.h"

/* `head` is the file's first `size` bytes. Leaves the layout alone if it is no such file. An array
 * of several dimensions is read row after row. A failure's message continues "It is a NumPy file,
 * but". */
enum status npy_read_header(const unsigned char *head, size_t size, struct token_layout *layout);
