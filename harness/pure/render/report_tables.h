/* The parts of print_results. */
#pragma once

#include "pure/render/table.h"
#include "pure/report/view.h"

void print_result_tables(const struct view *view);
void print_device_tables(const struct view *view);
void print_collective_tables(const struct view *view);
void print_training_tables(const struct view *view);
void print_training_sample(const struct view *view);
void print_program_table(const struct view *view);

/* Everything, as print_results prints it. */
void print_view(const struct view *view);

/* Whether the table about scaling has a result whose ranks share GPUs. */
bool scaling_table_shares_gpus(const struct view *view);
/* The most ranks that a collective in the table of collectives has. */
int widest_collective(const struct view *view);
/* Whether the tables about collectives list the row. */
bool collective_tables_show(const struct row *row, int widest);

static inline const char *devices_title(const struct view *view)
{
    return view->on_gpu ? "GPUs" : "cores";
}
