/* An imported log holds sweeps: one collective on some hosts, over many sizes. */
#pragma once

#include "pure/report/describe.h"
#include "pure/report/families.h"

/* Those of its settings that change a rate and are not at their default: "max, graph"; or "". */
struct description sweep_settings(const struct row *row);

/* A family_key. It is the same for a collective's measured results at every size, in place or not,
 * on any hosts with as many GPUs. */
void write_sweep_key(const struct row *row, char *key, size_t size);
/* Of such a family, the result to show: the largest size that three quarters of its groups reach,
 * and out of place if there is that. */
const struct row *sweep_end(struct family sweeps);
