#include "pure/report/tests.h"

#include "shared/base/text.h"

const char *const test_names[TEST_COUNT + 1] = {
    "health",    "memory",    "matmul",         "h2d",         "d2h",   "peer",
    "allreduce", "allgather", "reduce_scatter", "alltoall",    "pairs", "cluster",
    "train",     "burn",      "burn-node",      "burn-cluster"};

const struct test_info tests[TEST_COUNT] = {
    [TEST_HEALTH] = {SCOPE_NONE, "", NULL, ""},
    [TEST_MEMORY] = {SCOPE_GPU, "vecadd", NULL, "GB/s"},
    [TEST_MATMUL] = {SCOPE_GPU, "matmul", "vendor", "GFLOP/s"},
    [TEST_H2D] = {SCOPE_GPU, "copy", "h2d", "GB/s", .needs_gpu = true},
    [TEST_D2H] = {SCOPE_GPU, "copy", "d2h", "GB/s", .needs_gpu = true},
    [TEST_PEER] = {SCOPE_GPU, "copy", "peer", "GB/s", .needs_gpu = true, .needs_two = true},
    [TEST_ALLREDUCE] = {SCOPE_NODE, "allreduce", NULL, "GB/s", .needs_two = true},
    [TEST_ALLGATHER] = {SCOPE_NODE, "allgather", NULL, "GB/s", .needs_two = true},
    [TEST_REDUCE_SCATTER] = {SCOPE_NODE, "reduce_scatter", NULL, "GB/s", .needs_two = true},
    [TEST_ALLTOALL] = {SCOPE_NODE, "alltoall", NULL, "GB/s", .needs_two = true},
    [TEST_PAIRS] = {SCOPE_PAIR, "allreduce", NULL, "GB/s"},
    [TEST_CLUSTER] = {SCOPE_CLUSTER, "allreduce", NULL, "GB/s"},
    [TEST_TRAIN] = {SCOPE_GPU, "train", NULL, "tokens/s"},
    [TEST_BURN] = {SCOPE_GPU, "matmul", "vendor", "GFLOP/s"},
    [TEST_BURN_NODE] = {SCOPE_NODE, "allreduce", NULL, "GB/s", .needs_two = true},
    [TEST_BURN_CLUSTER] = {SCOPE_CLUSTER, "allreduce", NULL, "GB/s"},
};

static bool has_scope(const cJSON *result, enum scope scope)
{
    const char *grouping = json_text(result, "grouping");
    switch (scope) {
    case SCOPE_NODE:
        return *grouping ? json_is(result, "grouping", "node") : json_int(result, "nodes") == 1;
    case SCOPE_PAIR:
        return json_is(result, "grouping", "node-pairs");
    case SCOPE_CLUSTER:
        return !*grouping && json_int(result, "nodes") > 1;
    default:
        return scope == SCOPE_GPU;
    }
}

enum test test_of(const cJSON *result)
{
    const bool burns = json_member(result, "burn");
    for (enum test test = burns ? TEST_BURN : 0; test < (burns ? TEST_COUNT : TEST_BURN); test++)
        if (json_is(result, "workload", tests[test].workload) &&
            (!tests[test].variant || json_is(result, "variant", tests[test].variant)) &&
            has_scope(result, tests[test].scope))
            return test;
    return TEST_HEALTH;
}

void tests_write(cJSON *parent, const char *key, unsigned set)
{
    cJSON *names = cJSON_AddArrayToObject(parent, key);
    for (int test = 0; test < TEST_COUNT; test++)
        if (set & TEST_BIT(test))
            json_add_text(names, NULL, test_names[test]);
}

unsigned tests_read(const cJSON *names)
{
    const cJSON *name = NULL;
    unsigned set = 0;
    cJSON_ArrayForEach (name, names) {
        const int test = cJSON_IsString(name) ? text_index(test_names, name->valuestring) : -1;
        set |= test < 0 ? 0 : TEST_BIT(test);
    }
    return set;
}
