#include "lane/job/operations.h"

const struct workload *workload_operations(const struct task *task)
{
#define WORKLOAD(name, variant, operations, ...)                                                   \
    extern const struct workload operations##_workload; /* NOLINT(*-redundant-declaration) */
#include "shared/protocol/list.def"
#undef WORKLOAD
    static const struct workload *const table[] = {
#define WORKLOAD(name, variant, operations, ...) &operations##_workload,
#include "shared/protocol/list.def"
#undef WORKLOAD
    };
    return task->spilled ? table[task->workload]->spilled : table[task->workload];
}
