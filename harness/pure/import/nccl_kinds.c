#include "pure/import/nccl_kinds.h"

#include <math.h>
#include <string.h>

#include "shared/base/text.h"

/* A name comes before those that it ends with. */
static const struct collective_kind kinds[] = {
    {"all_reduce", "allreduce", BUS_TWICE_OTHERS, .reduces = true},
    {"all_gather", "allgather", BUS_OTHERS, .algbw_may_be_busbw = true},
    {"reduce_scatter", "reduce_scatter", BUS_OTHERS, .reduces = true, .algbw_may_be_busbw = true},
    {"alltoall", "alltoall", BUS_OTHERS, .unchecked_in_place = true},
    {"sendrecv", "sendrecv", BUS_ONE, .unchecked_in_place = true},
    {"broadcast", "broadcast", BUS_ONE, .rooted = true},
    {"reduce", "reduce", BUS_ONE, .reduces = true, .rooted = true},
    {"gather", "gather", BUS_OTHERS, .rooted = true},
    {"scatter", "scatter", BUS_OTHERS, .rooted = true},
    {"hypercube", "hypercube", BUS_OTHERS, .algbw_may_be_busbw = true},
};

/* The last three are rccl-tests' spellings. */
static const struct element_type types[] = {
    {"float", "f32", 4},     {"double", "f64", 8},   {"half", "f16", 2},
    {"bfloat16", "bf16", 2}, {"f8e4m3", "fp8", 1},   {"f8e5m2", "fp8e5m2", 1},
    {"int8", "i8", 1},       {"uint8", "u8", 1},     {"int32", "i32", 4},
    {"uint32", "u32", 4},    {"int64", "i64", 8},    {"uint64", "u64", 8},
    {"bf16", "bf16", 2},     {"fp8_e4m3", "fp8", 1}, {"fp8_e5m2", "fp8e5m2", 1},
};

enum status collective_kind_named(const char *name, const struct collective_kind **kind)
{
    char all[256] = "", program[64];
    for (*kind = kinds; *kind < kinds + COUNT_OF(kinds); ++*kind) {
        TEXT_SET(program, "%s_perf", (*kind)->program);
        if (text_index((const char *[]){program, (*kind)->program, (*kind)->workload, NULL},
                       name) >= 0)
            return STATUS_OK;
        TEXT_ADD(all, "%s%s", *all ? ", " : "", (*kind)->workload);
    }
    *kind = NULL;
    return FAIL(STATUS_USAGE, "--workload: '%s' is not a collective of nccl-tests; use one of %s",
                name, all);
}

static const struct collective_kind *kind_before(const char *line, const char *end)
{
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        const size_t length = strlen(kinds[i].program);
        if ((size_t)(end - line) >= length && text_starts(end - length, kinds[i].program))
            return &kinds[i];
    }
    return NULL;
}

const struct collective_kind *collective_kind_in(const char *line, const char *ending,
                                                 bool *several)
{
    const struct collective_kind *found = NULL;
    *several = false;
    for (const char *at = line; (at = strstr(at, ending)); at++) {
        const struct collective_kind *kind = kind_before(line, at);
        *several |= kind && found && kind != found;
        found = kind ? kind : found;
    }
    return found;
}

const struct element_type *element_type_at(const char *word)
{
    for (int i = 0; i < COUNT_OF(types); i++)
        if (text_starts(word, types[i].printed))
            return &types[i];
    return NULL;
}

const char *reduction_at(const char *word)
{
    static const char *const reductions[] = {"sum", "prod", "max", "min", "avg", "mulsum"};
    for (int i = 0; i < COUNT_OF(reductions); i++)
        if (text_starts(word, reductions[i]))
            return reductions[i];
    return NULL;
}

double collective_kind_factor(const struct collective_kind *kind, int ranks)
{
    const double others = (double)(ranks - 1) / ranks;
    if (kind->factor == BUS_TWICE_OTHERS)
        return 2 * others;
    return kind->factor == BUS_OTHERS ? others : 1;
}

static struct printed scaled(struct printed figure, double factor)
{
    return (struct printed){figure.value * factor, figure.error * factor};
}

static bool overlap(struct printed a, struct printed b)
{
    return fabs(a.value - b.value) <= a.error + b.error + 1e-6 * a.value;
}

/* In GB/s. */
static struct printed size_over_time(const struct nccl_row *row, struct printed time_us)
{
    const double rate = 1e-3 * (double)row->size / time_us.value;
    return (struct printed){rate, rate * time_us.error / (time_us.value - time_us.error)};
}

static bool half_agrees(const struct nccl_row *row, const struct nccl_half *half,
                        const struct collective_kind *kind, double factor)
{
    if (!half->present)
        return true;
    const bool plain = overlap(scaled(half->algbw, factor), half->busbw);
    const bool same = kind->algbw_may_be_busbw && half->algbw.value == half->busbw.value;
    if (half->time_us.value == 0)
        return plain || same;
    const struct printed rate = size_over_time(row, half->time_us);
    return overlap(scaled(rate, factor), half->busbw) &&
           (same || (plain && overlap(rate, half->algbw)));
}

bool row_agrees(const struct nccl_row *row, const struct collective_kind *kind, int ranks)
{
    const double block = (double)row->count * row->type->bytes;
    const double factor = collective_kind_factor(kind, ranks);
    if ((double)row->size != block && (double)row->size != block * ranks)
        return false;
    if ((kind->reduces && !row->op) || (kind->rooted && (row->root < 0 || row->root >= ranks)))
        return false;
    return half_agrees(row, &row->halves[0], kind, factor) &&
           half_agrees(row, &row->halves[1], kind, factor);
}

bool row_could_be(const struct nccl_row *row, const struct collective_kind *kind, int ranks)
{
    const struct nccl_half *halves = row->halves;
    const bool divided = (double)row->size != (double)row->count * row->type->bytes;
    if (halves[0].checked && halves[1].present && !halves[1].checked && !kind->unchecked_in_place)
        return false;
    if (row->op && !kind->reduces && strcmp(kind->workload, "sendrecv") != 0) /* it prints "sum" */
        return false;
    if (strcmp(kind->workload, "hypercube") == 0 && halves->algbw.value != halves->busbw.value)
        return false;
    if ((row->root >= 0 && !kind->rooted) || (divided && kind->factor != BUS_OTHERS))
        return false;
    return row_agrees(row, kind, ranks);
}

bool run_could_be(const struct nccl_run *run, const struct collective_kind *kind)
{
    int against = 0, in_favour = 0;
    for (int i = 0; i < run->row_count && run->group_ranks; i++) {
        const struct nccl_row *row = &run->rows[i];
        if (row_could_be(row, kind, run->group_ranks)) {
            in_favour++;
            continue;
        }
        for (int other = 0; other < COUNT_OF(kinds); other++)
            against += row_could_be(row, &kinds[other], run->group_ranks);
    }
    /* Small sizes print as 0.00 and fit anything, so one row that fits only another decides. */
    return against == 0 && (in_favour > 0 || run->row_count == 0 || !run->group_ranks);
}

void run_list_kinds(const struct nccl_run *run, char *out, size_t size)
{
    out[0] = '\0';
    for (int i = 0; i < COUNT_OF(kinds); i++)
        if (run_could_be(run, &kinds[i]))
            text_append(out, size, "%s%s", *out ? ", " : "", kinds[i].workload);
}

double half_bandwidth(const struct nccl_row *row, const struct nccl_half *half,
                      const struct collective_kind *kind, int ranks)
{
    const double enough = 0.005; /* three digits */
    struct printed best = half->busbw;
    if (!half->present || row->size == 0)
        return 0;
    if (best.error > enough * best.value && half->time_us.value > 0) {
        const struct printed timed =
            scaled(size_over_time(row, half->time_us), collective_kind_factor(kind, ranks));
        if (timed.error < best.error)
            best = timed;
    }
    return best.value >= 1e-20 && best.value <= 1e20 ? best.value : 0;
}
