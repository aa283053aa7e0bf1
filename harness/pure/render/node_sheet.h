/* One node's sheet of evidence, to send to its vendor. */
#pragma once

#include "pure/render/node_evidence.h"
#include "shared/base/format.h"

/* As text, Markdown or a whole HTML page. */
void node_sheet_render(const struct node_evidence *e, enum format format, FILE *out);
