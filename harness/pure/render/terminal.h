/* What commands print on standard output. All of it is made from their JSON. */
#pragma once

#include "shared/base/json.h"

/* Both work from the JSON alone. The second prints the tables, and ends with the conclusions. */
void print_ranks(const cJSON *ranks, bool with_reasons);
void print_results(const cJSON *report);
/* From the JSON alone: a section for the training results, and the train command's summary. */
void print_training(const cJSON *report);
void doctor_print(const cJSON *summary);
