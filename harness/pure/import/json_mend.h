/* Benchmarks write JSON that strict readers refuse: with NaN and Infinity, and when they crash,
 * without its end. */
#pragma once

#include <stdbool.h>

/* A copy, which the caller frees, with null for each number that is not finite. Text that ends too
 * early loses its unfinished value and gets its closing brackets, and *cut says so. */
char *json_mend(const char *text, bool *cut);
