#include "workloads/workload.h"

#define WORKLOAD(name, variant, ...) extern const struct workload name##_##variant##_workload;
#include "workloads/list.def"
#undef WORKLOAD

const struct workload *workload_operations(int workload)
{
    static const struct workload *const table[] = {
#define WORKLOAD(name, variant, ...) &name##_##variant##_workload,
#include "workloads/list.def"
#undef WORKLOAD
    };
    return table[workload];
}
