/* The pieces of repeat_command. */
#pragma once

#include "pure/render/node_evidence.h"

void command_add_pair(struct words *words, const char *first, const char *second);
/* "mpirun -np 16 --host a:8,b:8". */
void command_add_launcher(struct words *words, const struct words *hosts, const int *ranks);
int count_items_with(const cJSON *list, const char *key, const char *text);

/* For a problem of an imported result: nccl-tests, on the hosts of that log. */
char *repeat_nccl_tests(const struct node_evidence *e, const cJSON *problem);
