#include "rank/commands/nccl_tests/flags.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stddef.h>
#include <stdlib.h>

#include "shared/base/status.h"
#include "shared/base/text.h"
#include "shared/base/units.h"
#include "shared/machine/probe.h"

const struct dropin_type dropin_types[DROPIN_TYPES] = {
    {"int8", DTYPE_I8},       {"uint8", DTYPE_U8},   {"int32", DTYPE_I32},
    {"uint32", DTYPE_U32},    {"int64", DTYPE_I64},  {"uint64", DTYPE_U64},
    {"half", DTYPE_F16},      {"float", DTYPE_F32},  {"double", DTYPE_F64},
    {"bfloat16", DTYPE_BF16}, {"f8e4m3", DTYPE_FP8}, {"f8e5m2", DTYPE_FP8_E5M2}};

enum kind { NUMBER, SIZE, OP, TYPE, ROOT, PATH, LACKING };

/* A flag that is lacking is refused, unless it is given the value that changes nothing. */
static const struct flag {
    char letter;
    const char *name;
    enum kind kind;
    size_t offset;
    const char *preset;
    int low, high;
    const char *help;
} table[] = {
#define AT(field) offsetof(struct flags, field)
    {'t', "nthreads", NUMBER, AT(threads), "1", 1, GPUS_MAX, "threads in each process"},
    {'g', "ngpus", NUMBER, AT(gpus), "1", 1, GPUS_MAX, "GPUs for each thread"},
    {'b', "minbytes", SIZE, AT(least_bytes), "32M", .help = "first size"},
    {'e', "maxbytes", SIZE, AT(most_bytes), "32M", .help = "last size"},
    {'i', "stepbytes", SIZE, AT(step_bytes), "1M", .help = "added from size to size"},
    {'f', "stepfactor", NUMBER, AT(factor), "1", 0, INT_MAX, "above 1, multiplies instead"},
    {'n', "iters", NUMBER, AT(iterations), "20", 1, INT_MAX, "timed iterations"},
    {'m', "agg_iters", NUMBER, AT(fused), "1", 1, 1 << 16, "operations grouped in each"},
    {'w', "warmup_iters", NUMBER, AT(warm_ups), "1", 0, INT_MAX, "iterations before them"},
    {'N', "run_cycles", NUMBER, AT(cycles), "1", 0, INT_MAX, "sweeps; 0 never ends"},
    {'c', "check", NUMBER, AT(checks), "1", 0, INT_MAX, "validations of each result"},
    {'o', "op", OP, AT(op), "sum", .help = "sum, prod, max, min, avg, mulsum or all"},
    {'d', "datatype", TYPE, AT(type), "float", .help = "NCCL's name for a type, or all"},
    {'r', "root", ROOT, AT(root), "0", ALL, INT_MAX, "a rank, or all"},
    {'z', "blocking", NUMBER, AT(blocking), "0", 0, 3, "1 wait and meet, 2 wait, 3 meet untimed"},
    {'T', "timeout", NUMBER, AT(timeout_seconds), "0", 0, INT_MAX / 8,
     "seconds for a step; 0 allows 600"},
    {'G', "cudagraph", NUMBER, AT(graph_launches), "0", 0, INT_MAX,
     "replays of the loop as a graph"},
    {'a', "average", NUMBER, AT(average), "1", 0, 3, "0 rank 0, 1 mean, 2 min, 3 max"},
    {'R', "local_register", NUMBER, AT(registration), "0", 0, 2, "1 local, 2 symmetric"},
    {'x', "cta_policy", NUMBER, AT(cta_policy), "-1", -1, 2,
     "0 default, 1 efficiency, 2 zero; -1 unset"},
    {'S', "report_timestamps", NUMBER, AT(timestamps), "0", 0, 1, "end each row with the time"},
    {'p', "parallel_init", NUMBER, AT(parallel_init), "0", 0, 1, "no effect"},
    {'J', "output_file", PATH, AT(json_path), .help = "also write JSON"},
    {'y', "stream_null", LACKING, .preset = "0"},
    {'C', "report_cputime", LACKING, .preset = "0"},
    {'D', "device_implementation", LACKING, .preset = "0"},
    {'V', "device_cta_count", LACKING, .preset = "16"},
    {'M', "memory", LACKING, .preset = "0"},
    {'u', "unalign", LACKING, .preset = "0"},
    {'I', "per_iter_timing", LACKING, .preset = "0"},
    {'K', "per_iter_skip", LACKING, .preset = "0"},
#undef AT
};

static bool read_integer(const char *text, int base, long long low, long long high, int *value)
{
    char *end = NULL;
    errno = 0;
    const long long number = strtoll(text, &end, base);
    *value = (int)number;
    return end != text && !end[strspn(end, " ")] && !errno && number >= low && number <= high;
}

/* K, M and G are binary whatever follows them. */
static enum dropin_status read_size(const char *text, uint64_t *bytes)
{
    static const char units[] = "KMG";
    char *end = NULL;
    double size = strtod(text, &end);
    const bool has_number = end != text;
    end += strspn(end, " \t");
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    size = unit ? ldexp(size, 10 * (int)(unit - units + 1)) : size;
    if (!has_number || (*end && !unit) || !(size >= 0 && size < 0x1p62))
        return FAIL(DROPIN_BAD_SIZE, "'%s' is not a size such as 8, 64K, 1.5M or 8G", text);
    *bytes = (uint64_t)size;
    return DROPIN_OK;
}

static enum dropin_status read_word(const char *const *words, const char *text, int *index)
{
    char choices[256];
    *index = text_index(words, text);
    text_join(choices, sizeof choices, words, ", ");
    return *index >= 0 || strcmp(text, "all") == 0
               ? DROPIN_OK
               : FAIL(DROPIN_USAGE, "'%s' is not one of %s, all", text, choices);
}

static enum dropin_status set(const struct flag *flag, const char *text, struct flags *flags)
{
    void *field = (char *)flags + flag->offset;
    const char *types[DROPIN_TYPES + 1] = {0};
    switch (flag->kind) {
    case SIZE:
        return read_size(text, field);
    case OP:
        return read_word(reduction_names, text, field);
    case TYPE:
        for (int i = 0; i < DROPIN_TYPES; i++)
            types[i] = dropin_types[i].name;
        return read_word(types, text, field);
    case PATH:
        flags->json_path = text;
        return *text ? DROPIN_OK : FAIL(DROPIN_USAGE, "the path is empty");
    case LACKING:
        return strcmp(text, flag->preset) == 0
                   ? DROPIN_OK
                   : FAIL(DROPIN_CANNOT,
                          "gpubench does not have this flag of nccl-tests; leave it out");
    default:
        return read_integer(flag->kind == ROOT && strcmp(text, "all") == 0 ? "-1" : text, 0,
                            flag->low, flag->high, field)
                   ? DROPIN_OK
                   : FAIL(DROPIN_USAGE, "'%s' is not a whole number from %d to %d", text, flag->low,
                          flag->high);
    }
}

static enum dropin_status read_words(char **words, struct flags *flags)
{
    struct option longs[COUNT_OF(table) + 2] = {{"help", no_argument, NULL, 'h'}};
    char shorts[2 * COUNT_OF(table) + 4] = "+:h";
    int count = 0;
    for (int i = 0; i < COUNT_OF(table); i++) {
        longs[i + 1] = (struct option){.name = table[i].name,
                                       .has_arg = required_argument,
                                       .flag = NULL,
                                       .val = table[i].letter};
        TEXT_ADD(shorts, "%c:", table[i].letter);
    }
    while (words[count])
        count++;
    opterr = 0;
    for (int at = 1, letter = 0; (letter = getopt_long(count, words, shorts, longs, NULL)) != -1;
         at = optind) {
        if (letter == '?' || letter == ':')
            return FAIL(DROPIN_USAGE, "%s %s; see --help", words[at],
                        letter == ':' ? "needs a value" : "is no flag of nccl-tests");
        flags->help |= letter == 'h';
        for (const struct flag *flag = table; flag < table + COUNT_OF(table); flag++) {
            const enum dropin_status status =
                flag->letter == letter ? set(flag, optarg, flags) : DROPIN_OK;
            if (status != DROPIN_OK)
                return FAIL(status, "-%c (--%s): %s", letter, flag->name, failure_text());
        }
    }
    return optind < count ? FAIL(DROPIN_USAGE, "unexpected argument '%s'", words[optind])
                          : DROPIN_OK;
}

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static enum dropin_status read_environment(struct flags *flags)
{
    const char *backend = variable("GPUBENCH_BACKEND"), *device = variable("NCCL_TESTS_DEVICE");
    const char *least = variable("NCCL_TESTS_MIN_BW");
    char *end = NULL;
    flags->on_cpu = backend && strcmp(backend, "cpu") == 0;
    if (backend && !flags->on_cpu && strcmp(backend, "cuda") != 0)
        return FAIL(DROPIN_USAGE, "GPUBENCH_BACKEND is '%s'; it takes cuda or cpu", backend);
    if (!read_integer(device ? device : "-1", 10, -1, GPUS_MAX - 1, &flags->first_device))
        return FAIL(DROPIN_USAGE, "NCCL_TESTS_DEVICE is '%s'; it takes a GPU's index", device);
    flags->least_bandwidth = least ? strtod(least, &end) : NAN;
    if (least && (*end || !(flags->least_bandwidth >= 0)))
        return FAIL(DROPIN_USAGE, "NCCL_TESTS_MIN_BW is '%s'; it takes a number of GB/s", least);
    return flags_colour(0, &(int){0});
}

static enum dropin_status check_together(const struct flags *f)
{
    if (f->least_bytes > f->most_bytes)
        return FAIL(DROPIN_BAD_SIZE, "-b (%s) is above -e (%s); both are 32M unless given",
                    format_bytes(f->least_bytes).text, format_bytes(f->most_bytes).text);
    if (f->least_bytes < f->most_bytes && (f->factor > 1 ? !f->least_bytes : !f->step_bytes))
        return FAIL(DROPIN_BAD_SIZE, "%s",
                    f->factor > 1 ? "-b 0 would never grow under -f; start at -b 8"
                                  : "-i 0 would never reach -e");
    if (f->threads * f->gpus > GPUS_MAX)
        return FAIL(DROPIN_CANNOT, "-t times -g is %d; the limit is %d", f->threads * f->gpus,
                    GPUS_MAX);
    if (f->cycles == 0 && f->json_path)
        return FAIL(DROPIN_USAGE, "-J is written at the end, and -N 0 never ends");
    return DROPIN_OK;
}

enum dropin_status flags_parse(char **words, struct flags *flags)
{
    *flags = (struct flags){0};
    for (int i = 0; i < COUNT_OF(table); i++)
        if (table[i].preset)
            set(&table[i], table[i].preset, flags);
    enum dropin_status status = read_words(words, flags);
    if (status == DROPIN_OK && !flags->help)
        status = read_environment(flags);
    return status == DROPIN_OK && !flags->help ? check_together(flags) : status;
}

void flags_print_help(const char *program)
{
    printf("Usage: [mpirun -np N] %s [flags]\n\ngpubench, with the flags and the table of "
           "nccl-tests.\n\n",
           program);
    for (const struct flag *flag = table; flag->kind != LACKING; flag++)
        printf("  -%c, --%-18s %s%s%s%s\n", flag->letter, flag->name, flag->help,
               flag->preset ? " (" : "", flag->preset ? flag->preset : "", flag->preset ? ")" : "");
    puts("\nIt reads NCCL_TESTS_SPLIT, NCCL_TESTS_SPLIT_MASK, NCCL_TESTS_DEVICE "
         "and\nNCCL_TESTS_MIN_BW. GPUBENCH_BACKEND=cpu runs host MPI, to try a launch script.");
}

enum split_operator { SPLIT_AND, SPLIT_OR, SPLIT_MOD, SPLIT_DIV };

/* Reads "MOD 8" or "& 0b111". */
static bool read_split(const char *text, enum split_operator *op, int *value)
{
    static const struct {
        const char *word;
        enum split_operator op;
    } spellings[] = {{"AND", SPLIT_AND}, {"&", SPLIT_AND}, {"OR", SPLIT_OR},   {"|", SPLIT_OR},
                     {"MOD", SPLIT_MOD}, {"%", SPLIT_MOD}, {"DIV", SPLIT_DIV}, {"/", SPLIT_DIV}};
    text += strspn(text, " ");
    for (int i = 0; i < COUNT_OF(spellings); i++) {
        if (strncasecmp(text, spellings[i].word, strlen(spellings[i].word)) != 0)
            continue;
        *op = spellings[i].op;
        const int least = *op == SPLIT_MOD || *op == SPLIT_DIV ? 1 : 0;
        text += strlen(spellings[i].word);
        text += strspn(text, " ");
        if (strncasecmp(text, "0b", 2) == 0)
            return read_integer(text + 2, 2, least, INT_MAX, value);
        return read_integer(text, 0, least, INT_MAX, value);
    }
    return false;
}

enum dropin_status flags_colour(int rank, int *colour)
{
    const char *mask = variable("NCCL_TESTS_SPLIT_MASK"), *split = variable("NCCL_TESTS_SPLIT");
    enum split_operator op = SPLIT_AND;
    int value = 0;
    *colour = 0;
    if (mask && !read_integer(mask, 16, 0, UINT32_MAX, &value))
        return FAIL(DROPIN_USAGE, "NCCL_TESTS_SPLIT_MASK is '%s'; it takes a hexadecimal mask",
                    mask);
    if (!mask && split && !read_split(split, &op, &value))
        return FAIL(
            DROPIN_USAGE,
            "NCCL_TESTS_SPLIT is '%s'; it takes AND, OR, MOD or DIV and a number, as in 'MOD 8'",
            split);
    if (op == SPLIT_AND)
        *colour = rank & value;
    else if (op == SPLIT_OR)
        *colour = rank | value;
    else
        *colour = op == SPLIT_MOD ? rank % value : rank / value;
    return DROPIN_OK;
}
