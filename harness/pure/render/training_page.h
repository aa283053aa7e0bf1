/* The tables about training and the sample, in Markdown and HTML. */
#pragma once

#include <stdio.h>

#include "pure/report/view.h"
#include "shared/base/format.h"

/* Writes nothing if the run did not train. */
void training_page(const struct view *view, enum format format, FILE *out);
