/* What commands print on standard output. Each is made from the command's JSON alone. */
#pragma once

#include "shared/base/json.h"

/* A report's "ranks". Without the reasons for their places, a long list is cut short. */
void print_ranks(const cJSON *ranks, bool with_reasons);
/* The output of gpubench map: its "ranks" with their reasons, and its "leases". */
void print_map(const cJSON *map);
/* A report's tables, what did not run, and the conclusions. */
void print_results(const cJSON *report);
/* Only the tables about training, and the train command's summary. */
void print_training(const cJSON *report);
void doctor_print(const cJSON *summary);
