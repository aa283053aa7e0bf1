/* A verdict for people and for other programs. All work from the "acceptance" member alone. */
#pragma once

#include "pure/render/sheet.h"

/* In any format. */
void acceptance_render(const cJSON *acceptance, enum format format, FILE *out);
/* Fills a sheet from a report that may have been edited; false if it holds no verdict. */
bool accept_sheet(const cJSON *report, struct sheet *sheet);
