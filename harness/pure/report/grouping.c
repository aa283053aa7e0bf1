#include "pure/report/grouping.h"

#include <stddef.h>

const char *const grouping_names[] = {"node", "rail", "node-pairs", "gpu-pairs", NULL};
