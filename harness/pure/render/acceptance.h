/* accept's verdict, for people and for other programs. These functions take a report's
 * "acceptance", which may be any tree, since it may come from a file. */
#pragma once

#include "pure/render/sheet.h"

/* In any format. */
void acceptance_render(const cJSON *acceptance, enum format format, FILE *out);
/* For the terminal. */
void acceptance_print(const cJSON *acceptance, FILE *out);
/* The caller frees the sheet. */
struct sheet acceptance_sheet(const cJSON *acceptance);
