/* compare's answer, for people and for other programs. */
#pragma once

#include "pure/render/sheet.h"

/* These take any tree, since one may come from a file. The caller frees the sheet. */
struct sheet compare_sheet(const cJSON *answer);
void compare_print(const cJSON *answer, FILE *out);
/* In any format; text is compare_print's. */
void compare_render(const cJSON *answer, enum format format, FILE *out);
