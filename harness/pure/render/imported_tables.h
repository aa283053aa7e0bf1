/* The terminal's tables for an imported report, which may hold thousands of results. */
#pragma once

#include "pure/report/view.h"

void print_imported_tables(const struct view *view);
/* NCCL's network, if a result names it. It is in collective_tables.c. */
void print_network(const struct view *view);
