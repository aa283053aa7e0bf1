/* A comparison as a sheet, and as a table for an 80-column screen. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/render/regression.h"
#include "pure/render/sheet_formats.h"
#include "pure/render/table.h"
#include "shared/base/text.h"

enum { BASELINE, VALUE, CHANGE, LOW, HIGH, VISIBLE };

/* The keys are also those of the answer. */
static const struct column columns[] = {
    [BASELINE] = {"baseline", "baseline", COLUMN_RATE, "The baselines' geometric mean."},
    [VALUE] = {"value", "current", COLUMN_RATE, "The current rate."},
    [CHANGE] = {"change", "change", COLUMN_CHANGE, "Relative change; -0.1 is 10% slower."},
    [LOW] = {"low", "at worst", COLUMN_CHANGE, "The lower end of the change's interval."},
    [HIGH] = {"high", "at best", COLUMN_CHANGE, "The upper end of the change's interval."},
    [VISIBLE] = {"smallest_visible", "could see", COLUMN_SHARE,
                 "The smallest slow-down that would have failed."},
    {0}};

static enum case_outcome outcome_of(const cJSON *result)
{
    if (cJSON_IsTrue(json_member(result, "failed")))
        return OUTCOME_FAIL;
    return json_is(result, "verdict", "same") || json_is(result, "verdict", "faster")
               ? OUTCOME_PASS
               : OUTCOME_SKIPPED;
}

static void explain(const cJSON *result, char *out, size_t size)
{
    const cJSON *values = json_member(result, "measurements"), *value = NULL;
    text_format(out, size, "%s", json_text(result, "reason"));
    cJSON_ArrayForEach (value, values) {
        if (value == values->child)
            text_append(out, size, "%smeasured %d times:", *out ? "; " : "",
                        cJSON_GetArraySize(values));
        text_append(out, size, " %s%s", format_figure(cJSON_GetNumberValue(value), "").text,
                    value->next ? "," : "");
    }
}

struct sheet compare_sheet(const cJSON *answer)
{
    struct sheet sheet = {"compare", "workload", "id", columns};
    const cJSON *item = NULL;
    sheet_conclude(&sheet, json_is(answer, "verdict", "pass") ? OUTCOME_PASS : OUTCOME_FAIL, "%s",
                   json_text(answer, "summary"));
    cJSON_ArrayForEach (item, json_member(answer, "notes"))
        if (cJSON_IsString(item))
            sheet_note(&sheet, "%s", item->valuestring);
    cJSON_ArrayForEach (item, json_member(answer, "results")) {
        char message[FAILURE_TEXT_MAX];
        explain(item, message, sizeof message);
        struct sheet_case *row = sheet_add(
            &sheet, (struct case_facts){outcome_of(item), NULL, json_text(item, "id"),
                                        json_text(item, "label"), json_text(item, "verdict"),
                                        message, json_text(item, "unit")});
        for (int i = 0; columns[i].key; i++)
            row->figures[i] = json_number(item, columns[i].key);
    }
    return sheet;
}

static void add_case(struct table *table, const struct sheet *sheet, const struct sheet_case *row)
{
    struct short_text rooms[VISIBLE + 1];
    const char *cells[VISIBLE + 1];
    for (int i = 0; i <= VISIBLE; i++)
        cells[i] = case_cell(sheet, row, i, &rooms[i]);
    table_add_row(table);
    table_add_cell(table, "%s", row->label);
    table_add_cell(table, "%s%s", row->outcome == OUTCOME_FAIL ? "!" : "", row->verdict);
    if (*cells[CHANGE]) {
        for (int i = BASELINE; i <= CHANGE; i++)
            table_add_cell(table, "%s", cells[i]);
        const double low = 100 * row->figures[LOW], high = 100 * row->figures[HIGH];
        table_add_cell(table, "%+.*f to %+.*f%%", fabs(low) < 9.95, low, fabs(high) < 9.95, high);
        table_add_cell(table, "%s", cells[VISIBLE]);
    }
    if (row->message[0] && (!*cells[CHANGE] || strstr(row->message, "measured")))
        table_add_remark(table, "%s", row->message);
}

void compare_print(const cJSON *answer, FILE *out)
{
    struct sheet sheet = compare_sheet(answer);
    const struct sheet_case **rows = sheet_worst_first(&sheet);
    struct table table = {{{"result", TABLE_LABEL},
                           {"verdict", TABLE_TEXT},
                           {"baseline"},
                           {"current"},
                           {"change"},
                           {"interval"},
                           {"could see"}}};
    for (int i = 0; i < sheet.count; i++)
        add_case(&table, &sheet, rows[i]);
    table_print(&table, NULL, out);
    fputc('\n', out);
    sheet_render(&sheet, FORMAT_TEXT, out);
    free(rows);
    sheet_free(&sheet);
}
