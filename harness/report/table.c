/* The report as a table for an 80-column screen: a section for each question. */
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "report/report.h"
#include "report/training.h"

enum { LABEL_WIDTH = 17, COLUMN_MAX = 32 };

/* A result with the comparisons that the report has for it. */
struct row {
    const cJSON *result, *scaling, *mode, *streams;
    bool shown;
};

struct table {
    struct row *rows;
    int count;
    bool on_gpu;
};

struct section {
    const char *title, *explanation, *columns;
    /* The comparison that puts a row in this section, or NULL. */
    const cJSON *(*belongs)(const struct row *row);
    void (*finish_row)(const struct row *row, char *out, size_t size);
};

const cJSON *find_by_id(const cJSON *list, const char *id)
{
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, list)
        if (json_is(item, "id", id))
            return item;
    return NULL;
}

static bool shares_one_gpu(const struct row *row)
{
    return json_int(row->result, "gpus") == 1 && json_int(row->result, "ranks") > 1 &&
           !*json_text(row->result, "transport");
}

static const cJSON *unless_own_baseline(const cJSON *entry)
{
    return entry && !json_is(entry, "id", json_text(entry, "baseline")) ? entry : NULL;
}

static const cJSON *in_scaling(const struct row *row)
{
    const char *baseline = json_text(row->scaling, "baseline");
    char mode[COLUMN_MAX];
    TEXT_SET(mode, "/%s/", json_text(row->result, "mode"));
    return !shares_one_gpu(row) && strstr(baseline, mode) ? unless_own_baseline(row->scaling)
                                                          : NULL;
}

static const cJSON *in_modes(const struct row *row)
{
    return shares_one_gpu(row) && unless_own_baseline(row->scaling) ? NULL : row->mode;
}

static const cJSON *in_sharing(const struct row *row)
{
    return shares_one_gpu(row) ? unless_own_baseline(row->scaling) : NULL;
}

static const cJSON *in_streams(const struct row *row)
{
    return row->streams;
}

static void add_verdict(const cJSON *entry, char *out, size_t size)
{
    const double ratio = json_number(entry, "ratio");
    if (json_is(entry, "verdict", "same"))
        text_append(out, size, "  no difference");
    else if (json_is(entry, "verdict", "unresolved"))
        text_append(out, size, "  %.2fx ?", ratio);
    else if (entry)
        text_append(out, size, "  %.*fx %s", ratio < 10 ? 2 : 0, ratio,
                    json_text(entry, "verdict"));
}

static void finish_scaling(const struct row *row, char *out, size_t size)
{
    const double kept = json_number(row->scaling, "bandwidth_kept");
    const double efficiency = json_number(row->scaling, "efficiency");
    if (!isnan(kept))
        text_append(out, size, " %8s %5.0f%% kept", "", 100 * kept);
    else if (row->scaling)
        text_append(out, size, " %7.2fx", json_number(row->scaling, "speedup"));
    if (!isnan(efficiency))
        text_append(out, size, " %10.0f%%", 100 * efficiency);
}

static void finish_modes(const struct row *row, char *out, size_t size)
{
    add_verdict(row->mode, out, size);
}

static void finish_sharing(const struct row *row, char *out, size_t size)
{
    if (in_sharing(row))
        text_append(out, size, " %5.2fx", json_number(row->scaling, "speedup"));
    if (in_sharing(row))
        add_verdict(row->mode, out, size);
}

static void finish_streams(const struct row *row, char *out, size_t size)
{
    text_append(out, size, " %6d", json_int(row->result, "streams"));
    add_verdict(row->streams, out, size);
}

static void format_label(const struct section *section, const cJSON *result, char *out, size_t size)
{
    const char *transport = json_text(result, "transport");
    text_format(out, size, "%s", json_text(result, "label"));
    if (*transport && strcmp(transport, "nccl") != 0)
        text_append(out, size, " %s", transport);
    if (json_int(result, "streams") > 1 && section->belongs != in_streams)
        text_append(out, size, ", %d streams", json_int(result, "streams"));
    if (json_member(result, "alone"))
        text_append(out, size, ", one at a time");
    if (json_number(json_member(result, "memory"), "spilled_bytes") > 0)
        text_append(out, size, ", spilled");
    text_make_printable(out);
}

static void format_mode(const cJSON *result, char *out, size_t size)
{
    int percentage = json_int(json_member(result, "mps"), "thread_percentage");
    text_format(out, size, "%s", json_text(result, "mode"));
    if (percentage)
        text_append(out, size, "%d%%", percentage);
}

void format_rate(double value, const char *unit, char *out, size_t size)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    int step = unit[0] == 'G' ? 3 : 0;
    unit = step                          ? unit + 1
           : text_starts(unit, "tokens") ? "tok/s"
                                         : "/s"; /* or the label says it */
    for (; value < 0.9995 && step > 0; step--)
        value *= 1000;
    for (; value >= 9999.5 && step < COUNT_OF(prefixes) - 1; step++)
        value /= 1000;
    text_format(out, size, "%5.*f %s%s",
                value >= 999.5   ? 0
                : value >= 99.95 ? 1
                                 : 2,
                value, prefixes[step], unit);
}

static void print_row(const struct table *table, const struct section *section, struct row *row,
                      bool labelled)
{
    const cJSON *result = row->result;
    char label[128] = "", mode[COLUMN_MAX], rate[COLUMN_MAX], width[COLUMN_MAX], line[256];
    if (labelled || json_number(json_member(result, "memory"), "spilled_bytes") > 0)
        format_label(section, result, label, sizeof label);
    if (strlen(label) > LABEL_WIDTH) {
        print_wrapped(stdout, " ", "%s", label);
        label[0] = '\0';
    }
    format_mode(result, mode, sizeof mode);
    format_rate(json_number(result, "value"), json_text(result, "unit"), rate, sizeof rate);
    if (json_member(result, "latency_us"))
        TEXT_SET(rate, "%5.4g us each", json_number(result, "latency_us"));
    TEXT_SET(width, "%d/%d", json_int(result, "ranks"),
             json_int(result, table->on_gpu ? "gpus" : "cores"));
    TEXT_SET(line, " %-*s %-6s %5s %-13s%5.1f%%", LABEL_WIDTH, label, mode, width, rate,
             100 * json_number(result, "spread"));
    const double percent = json_number(result, "percent_of_peak");
    if (table->on_gpu && isnan(percent))
        TEXT_ADD(line, "    -");
    else if (table->on_gpu)
        TEXT_ADD(line, " %3.0f%%", percent);
    if (section->finish_row)
        section->finish_row(row, line, sizeof line);
    text_make_printable(line);
    puts(line);
    row->shown = true;
}

static void print_heading(const struct table *table, const struct section *section, bool *printed)
{
    if (*printed)
        return;
    print_wrapped(stdout, "", "\n%s%s", section->title, section->explanation);
    printf(" %-*s mode %-11s rate   spread%s%s\n", LABEL_WIDTH, "workload",
           table->on_gpu ? "ranks/GPUs" : "ranks/cores", table->on_gpu ? " peak" : "",
           section->columns);
    *printed = true;
}

/* Each baseline, followed by the rows that are compared with it. */
static void print_section(const struct table *table, const struct section *section)
{
    bool heading = false;
    for (struct row *base = table->rows; base < table->rows + table->count; base++) {
        bool first = true;
        for (struct row *row = table->rows; row < table->rows + table->count; row++) {
            if (!json_is(section->belongs(row), "baseline", json_text(base->result, "id")))
                continue;
            print_heading(table, section, &heading);
            if (first)
                print_row(table, section, base, true);
            print_row(table, section, row, false);
            first = false;
        }
    }
}

static void print_others(const struct table *table)
{
    bool any_shown = false, heading = false;
    int widest = 0;
    for (const struct row *row = table->rows; row < table->rows + table->count; row++) {
        any_shown |= row->shown;
        if (result_is_plain_collective(row->result) && json_int(row->result, "ranks") > widest)
            widest = json_int(row->result, "ranks");
    }
    const struct section others = {any_shown ? "Other results" : "Results", "", "", NULL, NULL};
    for (struct row *row = table->rows; row < table->rows + table->count; row++) {
        /* print_collectives has these. */
        row->shown |=
            json_member(row->result, "groups") ||
            (result_is_plain_collective(row->result) && json_int(row->result, "ranks") == widest);
        if (!row->shown && json_is(row->result, "status", "ok")) {
            print_heading(table, &others, &heading);
            print_row(table, &others, row, true);
        }
    }
}

static void print_mps_answer(const struct table *table)
{
    static const char *const verdicts[] = {"faster", "slower", "same", "unresolved", NULL};
    int counts[4] = {0};
    const struct row *best = NULL;
    for (const struct row *row = table->rows; row < table->rows + table->count; row++) {
        int verdict = text_index(verdicts, json_text(row->mode, "verdict"));
        if (verdict < 0 || !json_is(row->result, "mode", "mps"))
            continue;
        counts[verdict]++;
        if (verdict == 0 &&
            (!best || json_number(row->mode, "ratio") > json_number(best->mode, "ratio")))
            best = row;
    }
    const int judged = counts[0] + counts[1] + counts[2];
    char text[512];
    if (best)
        TEXT_SET(text,
                 "Yes, in %d of %d comparisons; most for %s with %d ranks on %d GPU%s (%.2fx).",
                 counts[0], judged, json_text(best->result, "label"),
                 json_int(best->result, "ranks"), json_int(best->result, "gpus"),
                 text_plural(json_int(best->result, "gpus")), json_number(best->mode, "ratio"));
    else if (judged)
        TEXT_SET(text, "%s", counts[1] ? "No." : "No difference within the noise.");
    else
        TEXT_SET(text, "%s", counts[3] ? "No verdict." : "Not measured.");
    if (counts[1])
        TEXT_ADD(text, " It is slower in %d of %d.", counts[1], judged);
    if (judged && counts[3])
        TEXT_ADD(text, " %d more %s no verdict.", counts[3], counts[3] == 1 ? "has" : "have");
    print_wrapped(stdout, "", "\nDoes MPS help here? %s", text);
}

/* Skipped for one reason, or failed in one way on the same ranks. */
static bool same_problem(const cJSON *a, const cJSON *b)
{
    return json_is(a, "status", json_text(b, "status")) &&
           (json_is(a, "status", "skipped")
                ? json_is(a, "reason", json_text(b, "reason"))
                : cJSON_Compare(json_member(a, "blamed"), json_member(b, "blamed"), true));
}

static void print_problems(const struct table *table)
{
    for (struct row *row = table->rows; row < table->rows + table->count; row++) {
        if (row->shown)
            continue;
        const cJSON *first = row->result;
        const bool skipped = json_is(first, "status", "skipped");
        int count = 0;
        bool one_mode = true;
        for (struct row *other = row; other < table->rows + table->count; other++) {
            if (same_problem(first, other->result)) {
                other->shown = true;
                one_mode &= json_is(other->result, "mode", json_text(first, "mode"));
                count++;
            }
        }
        char what[160];
        if (count > 1)
            TEXT_SET(what, "%d %s%sresults%s", count, one_mode ? json_text(first, "mode") : "",
                     one_mode ? " " : "", skipped ? "" : ", of which this is the first");
        else
            TEXT_SET(what, "%s, %s, %d rank%s", json_text(first, "label"), json_text(first, "mode"),
                     json_int(first, "ranks"), text_plural(json_int(first, "ranks")));
        print_wrapped(stdout, "", "%s (%s):", skipped ? "Skipped" : "FAILED", what);
        print_wrapped(stdout, "  ", "%s", json_text(first, "reason"));
    }
}

static void print_footnotes(const struct table *table, const cJSON *report)
{
    bool unresolved = false, mixed = false, any_mps = false;
    int measured = 0, failed = 0;
    for (const struct row *row = table->rows; row < table->rows + table->count; row++) {
        unresolved |= json_is(row->mode, "verdict", "unresolved") ||
                      json_is(row->streams, "verdict", "unresolved");
        mixed |= table->on_gpu && in_scaling(row) &&
                 json_int(row->result, "ranks") > json_int(row->result, "gpus");
        any_mps |= json_is(row->result, "mode", "mps");
        measured += json_is(row->result, "status", "ok");
        failed +=
            !json_is(row->result, "status", "ok") && !json_is(row->result, "status", "skipped");
    }
    if (measured)
        print_wrapped(
            stdout, "",
            "\nA rate is the median for all ranks together (for a collective, the bus "
            "bandwidth). Spread is the range of its samples. \"No difference\" is within "
            "the noise. %s%s%s",
            table->on_gpu ? "Peak is the share of the hardware's limit; - is unknown."
                          : "The CPU's limits are unknown.",
            mixed ? " Where ranks share GPUs, efficiency includes what sharing gives." : "",
            unresolved ? " ? marks a ratio that noise or short windows leave open: raise --time."
                       : "");
    if (any_mps)
        print_mps_answer(table);
    putchar('\n');
    print_problems(table);
    const cJSON *error = NULL;
    cJSON_ArrayForEach (error, json_member(report, "errors"))
        print_wrapped(stdout, "FAILED: ", "%s", cJSON_IsString(error) ? error->valuestring : "");
    printf("%d result%s measured and validated, %d skipped, %d failed.\n", measured,
           text_plural(measured), table->count - measured - failed, failed);
}

void print_results(const cJSON *report)
{
    const cJSON *results = json_member(report, "results"), *result = NULL;
    struct table table = {allocate((size_t)cJSON_GetArraySize(results), sizeof *table.rows), 0,
                          json_is(report, "backend", "cuda")};
    bool strong = false;
    cJSON_ArrayForEach (result, results) {
        const char *id = json_text(result, "id");
        table.rows[table.count++] =
            (struct row){result, find_by_id(json_member(report, "scaling"), id),
                         find_by_id(json_member(report, "modes"), id),
                         find_by_id(json_member(report, "streams"), id), false};
        strong |= json_is(result, "scaling", "strong");
    }
    const struct section sections[] = {
        {"How does it scale?",
         strong ? " (strong: the ranks divide the size)" : " (weak: every rank gets the size)",
         " speed-up  efficiency", in_scaling, finish_scaling},
        {"How do the modes compare?",
         " (multi: a process for each rank; single: one process with a thread for each; mps: as "
         "multi, under NVIDIA's MPS)",
         "  against multi", in_modes, finish_modes},
        {"What does sharing one GPU give?", " (gain: against the first row)",
         "   gain  against multi", in_sharing, finish_sharing},
        {"What do more streams give?", "", " streams against first", in_streams, finish_streams},
    };
    for (int i = 0; i < COUNT_OF(sections); i++)
        print_section(&table, &sections[i]);
    print_others(&table);
    print_devices(report);
    print_collectives(report);
    print_training(report);
    print_footnotes(&table, report);
    free(table.rows);
}
