/* The files that import reads. */
#pragma once

#include "pure/import/import.h"

/* Gives the import each file, and all files in and below each folder. `output` is where the report
 * will go: an earlier report there is passed over, and anything else among the inputs is refused.
 */
enum status inputs_read(char *const *paths, int count, const char *output, struct import *import);
