#include "shared/protocol/catalog.h"

#include <string.h>

const struct workload_info workload_catalog[] = {
#define WORKLOAD(name, variant, operations, ...) {#name, #variant, __VA_ARGS__},
#include "shared/protocol/list.def"
#undef WORKLOAD
};
const int workload_count = COUNT_OF(workload_catalog);

bool workload_is_headline(int workload)
{
    return workload == 0 ||
           strcmp(workload_catalog[workload].name, workload_catalog[workload - 1].name) != 0;
}

double workload_unit_scale(int workload)
{
    return workload_catalog[workload].unit[0] == 'G' ? 1e-9 : 1;
}
