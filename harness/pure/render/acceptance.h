/* A verdict for people and for other programs. All work from the "acceptance" member alone. */
#pragma once

#include "pure/render/sheet.h"

/* In any format. */
void acceptance_render(const cJSON *acceptance, enum format format, FILE *out);
/* Fills a sheet from a report that may have been edited; false if it holds no verdict. */
bool accept_sheet(const cJSON *report, struct sheet *sheet);

/* Criteria that this fleet meets with some room to spare; the caller deletes them. The reports are
 * those that the verdict is on. */
cJSON *criteria_from(const cJSON *acceptance, const cJSON *const *reports, int count);
