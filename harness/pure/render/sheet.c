#include "pure/render/sheet.h"

#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "pure/render/sheet_formats.h"
#include "pure/report/describe.h"
#include "pure/report/labels.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

enum { PROSE_MAX = 4096, BASELINES_SHOWN = 10 };

const char *const outcome_names[] = {"pass", "fail", "skipped"};

char *printable_copy(const char *text)
{
    char *copy = duplicate(text ? text : "");
    text_make_printable(copy);
    /* U+FFFE and U+FFFF are good UTF-8, but XML forbids them. */
    for (char *at = copy; (at = strstr(at, "\xef\xbf")); at += 2)
        if ((unsigned char)at[2] >= 0xbe)
            memset(at, '?', 3);
    return copy;
}

static char *formatted(const char *format, va_list arguments)
{
    char text[PROSE_MAX];
    vsnprintf(text, sizeof text, format, arguments);
    return printable_copy(text);
}

void sheet_conclude(struct sheet *sheet, enum case_outcome outcome, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *headline = formatted(format, arguments);
    va_end(arguments);
    free(sheet->headline);
    sheet->headline = headline;
    sheet->outcome = outcome;
}

void sheet_note(struct sheet *sheet, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    sheet->notes = grow_array(sheet->notes, sheet->note_count, sizeof *sheet->notes);
    sheet->notes[sheet->note_count++] = formatted(format, arguments);
    va_end(arguments);
}

struct sheet_case *sheet_add(struct sheet *sheet, struct case_facts facts)
{
    sheet->cases = grow_array(sheet->cases, sheet->count, sizeof *sheet->cases);
    struct sheet_case *row = &sheet->cases[sheet->count++];
    *row = (struct sheet_case){
        .outcome = facts.outcome,
        .group = printable_copy(facts.group),
        .name = printable_copy(facts.name),
        .label = printable_copy(facts.label && *facts.label ? facts.label : facts.name),
        .verdict = printable_copy(facts.verdict ? facts.verdict : outcome_names[facts.outcome]),
        .message = printable_copy(facts.message),
        .unit = printable_copy(facts.unit)};
    for (int i = 0; i < SHEET_COLUMNS_MAX; i++)
        row->figures[i] = NAN;
    return row;
}

void case_set_text(struct sheet_case *row, int column, const char *text)
{
    free(row->texts[column]);
    row->texts[column] = text && *text ? printable_copy(text) : NULL;
}

void sheet_free(struct sheet *sheet)
{
    for (int i = 0; i < sheet->count; i++) {
        struct sheet_case *row = &sheet->cases[i];
        char *texts[] = {row->group, row->name, row->label, row->verdict, row->message, row->unit};
        for (int j = 0; j < COUNT_OF(texts); j++)
            free(texts[j]);
        for (int j = 0; j < SHEET_COLUMNS_MAX; j++)
            free(row->texts[j]);
        words_free(&row->csv_cells);
    }
    for (int i = 0; i < sheet->note_count; i++)
        free(sheet->notes[i]);
    words_free(&sheet->csv_keys);
    free(sheet->notes);
    free(sheet->cases);
    free(sheet->headline);
    *sheet = (struct sheet){0};
}

int sheet_count(const struct sheet *sheet, enum case_outcome outcome)
{
    int count = 0;
    for (int i = 0; i < sheet->count; i++)
        count += sheet->cases[i].outcome == outcome;
    return count;
}

bool sheet_has_groups(const struct sheet *sheet)
{
    for (int i = 0; i < sheet->count; i++)
        if (sheet->cases[i].group[0])
            return true;
    return false;
}

bool sheet_has_messages(const struct sheet *sheet)
{
    for (int i = 0; i < sheet->count; i++)
        if (sheet->cases[i].message[0])
            return true;
    return false;
}

bool sheet_shows(const struct sheet *sheet, int column)
{
    for (int i = 0; sheet->columns[column].title && i < sheet->count; i++)
        if (sheet->cases[i].texts[column] || isfinite(sheet->cases[i].figures[column]))
            return true;
    return false;
}

const struct sheet_case **sheet_worst_first(const struct sheet *sheet)
{
    static const enum case_outcome order[] = {OUTCOME_FAIL, OUTCOME_SKIPPED, OUTCOME_PASS};
    const struct sheet_case **rows = allocate((size_t)sheet->count, sizeof(struct sheet_case *));
    for (int place = 0, used = 0; place < COUNT_OF(order); place++)
        for (int i = 0; i < sheet->count; i++)
            if (sheet->cases[i].outcome == order[place])
                rows[used++] = &sheet->cases[i];
    return rows;
}

const char *case_cell(const struct sheet *sheet, const struct sheet_case *row, int column,
                      struct short_text *room)
{
    const enum column_kind kind = sheet->columns[column].kind;
    const double figure = row->figures[column];
    if (kind == COLUMN_TEXT || !isfinite(figure))
        return row->texts[column] ? row->texts[column] : "";
    if (kind == COLUMN_CHANGE)
        TEXT_SET(room->text, "%+.1f%%", 100 * figure);
    else if (kind == COLUMN_BYTES && figure >= 0 && figure < 0x1p63)
        *room = format_bytes((uint64_t)figure);
    else if (kind == COLUMN_SHARE)
        TEXT_SET(room->text, "%.*f%%", fabs(figure) < 0.1 ? 1 : 0, 100 * figure);
    else
        *room = describe_figure(figure, kind == COLUMN_RATE ? row->unit : "");
    return room->text;
}

static void add_label_line(struct words *lines, const char *baseline, const cJSON *labels)
{
    char *text = labels_describe(labels), *line = NULL;
    if (*text && asprintf(&line, "Labels%s%s: %s", baseline ? " of the baseline " : "",
                          baseline ? baseline : "", text) >= 0) {
        char *printable = printable_copy(line);
        words_add(lines, printable);
        free(printable);
        free(line);
    }
    free(text);
}

struct words sheet_label_lines(const struct sheet *sheet)
{
    struct words lines = {0};
    const cJSON *baseline = NULL;
    int older = -BASELINES_SHOWN;
    add_label_line(&lines, NULL, sheet->labels);
    cJSON_ArrayForEach (baseline, sheet->baselines)
        older += json_member(baseline, "labels") != NULL;
    if (older > 0) {
        char line[96];
        TEXT_SET(line, "The labels of %d older baseline%s are in the JSON.", older,
                 text_plural(older));
        words_add(&lines, line);
    }
    cJSON_ArrayForEach (baseline, sheet->baselines)
        if (json_member(baseline, "labels") && older-- <= 0)
            add_label_line(&lines, json_text(baseline, "path"), json_member(baseline, "labels"));
    return lines;
}

void print_labels(FILE *out, const char *lead, const char *text)
{
    /* Together they can be more than print_wrapped takes. */
    while (strlen(text) > PROSE_MAX && strstr(text + PROSE_MAX, ", ")) {
        const char *comma = strstr(text + PROSE_MAX, ", ");
        print_wrapped(out, lead, "%.*s,", (int)(comma - text), text);
        text = comma + strlen(", ");
    }
    print_wrapped(out, lead, "%s", text);
}

static void render_text(const struct sheet *sheet, FILE *out)
{
    struct words labels = sheet_label_lines(sheet);
    print_wrapped(out, "", "%s", sheet->headline);
    for (int i = 0; i < sheet->note_count; i++)
        print_wrapped(out, "- ", "%s", sheet->notes[i]);
    for (int i = 0; i < labels.count; i++)
        print_labels(out, "- ", labels.items[i]);
    words_free(&labels);
}

void sheet_render(const struct sheet *sheet, enum format format, FILE *out)
{
    switch (format) {
    case FORMAT_MARKDOWN:
        render_markdown(sheet, out);
        break;
    case FORMAT_CSV:
        render_csv(sheet, out);
        break;
    case FORMAT_JUNIT:
        render_junit(sheet, 1, out);
        break;
    case FORMAT_PROMETHEUS:
        render_prometheus(sheet, out);
        break;
    case FORMAT_HTML:
        html_start(out, sheet->kind);
        html_verdict(sheet, out);
        html_cases(sheet, out);
        html_end(out);
        break;
    default:
        render_text(sheet, out);
    }
}
