/* accept's verdict on a fleet, as a record that someone can sign. */
#pragma once

#include <stdio.h>

#include "shared/base/format.h"
#include "shared/base/json.h"

/* In Markdown, or in HTML between html_start and html_end. `acceptance` may be any tree. */
void fleet_page_body(const cJSON *acceptance, enum format format, FILE *out);
