/* A comparison as a sheet, and as a table for an 80-column screen. */
#include <math.h>
#include <stdlib.h>

#include "pure/render/regression.h"
#include "pure/render/sheet_formats.h"
#include "pure/render/table.h"
#include "pure/report/describe.h"
#include "shared/base/text.h"

enum { BASELINE, VALUE, CHANGE, LOW, HIGH, VISIBLE };

/* The keys are also those of the answer. */
static const struct column columns[] = {
    [BASELINE] = {.key = "baseline",
                  .title = "baseline",
                  .kind = COLUMN_RATE,
                  .help = "The baselines' geometric mean."},
    [VALUE] = {.key = "value",
               .title = "current",
               .kind = COLUMN_RATE,
               .help = "The current rate."},
    [CHANGE] = {.key = "change",
                .title = "change",
                .kind = COLUMN_CHANGE,
                .help = "Relative change; -0.1 is 10% slower."},
    [LOW] = {.key = "low",
             .title = "at worst",
             .kind = COLUMN_CHANGE,
             .help = "The lower end of the change's interval."},
    [HIGH] = {.key = "high",
              .title = "at best",
              .kind = COLUMN_CHANGE,
              .help = "The upper end of the change's interval."},
    [VISIBLE] = {.key = "smallest_visible",
                 .title = "could see",
                 .kind = COLUMN_SHARE,
                 .help = "The smallest slow-down that would have failed."},
    {0},
};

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
        text_append(out, size, " %s%s", describe_figure(cJSON_GetNumberValue(value), "").text,
                    value->next ? "," : "");
    }
}

struct sheet compare_sheet(const cJSON *answer)
{
    struct sheet sheet = {
        .kind = "compare", .group_key = "workload", .name_key = "id", .columns = columns};
    const cJSON *item = NULL;
    sheet.labels = json_member(json_member(answer, "current"), "labels");
    sheet.baselines = json_member(answer, "baselines");
    sheet_conclude(&sheet, json_is(answer, "verdict", "pass") ? OUTCOME_PASS : OUTCOME_FAIL, "%s",
                   json_text(answer, "summary"));
    cJSON_ArrayForEach (item, json_member(answer, "notes"))
        if (cJSON_IsString(item))
            sheet_note(&sheet, "%s", item->valuestring);
    cJSON_ArrayForEach (item, json_member(answer, "results")) {
        char message[FAILURE_TEXT_MAX];
        explain(item, message, sizeof message);
        struct sheet_case *row =
            sheet_add(&sheet, (struct case_facts){.outcome = outcome_of(item),
                                                  .name = json_text(item, "id"),
                                                  .label = json_text(item, "label"),
                                                  .verdict = json_text(item, "verdict"),
                                                  .message = message,
                                                  .unit = json_text(item, "unit")});
        for (int i = 0; columns[i].key; i++)
            row->figures[i] = json_number(item, columns[i].key);
    }
    return sheet;
}

static void add_case(struct table *table, const struct sheet *sheet, const struct sheet_case *row,
                     bool measured_again)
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
        table_add_cell(table, "%+.*f to %+.*f%%", fabs(low) < 9.95 ? 1 : 0, low,
                       fabs(high) < 9.95 ? 1 : 0, high);
        table_add_cell(table, "%s", cells[VISIBLE]);
    }
    /* Otherwise the message only repeats the cells. */
    if (row->message[0] && (!*cells[CHANGE] || measured_again))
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
    bool *measured_again = allocate((size_t)sheet.count, sizeof *measured_again); /* by case */
    const cJSON *result = NULL;
    int position = 0;
    cJSON_ArrayForEach (result, json_member(answer, "results"))
        measured_again[position++] = cJSON_GetArraySize(json_member(result, "measurements")) > 0;
    for (int i = 0; i < sheet.count; i++)
        add_case(&table, &sheet, rows[i], measured_again[rows[i] - sheet.cases]);
    table_print(&table, NULL, out);
    fputc('\n', out);
    sheet_render(&sheet, FORMAT_TEXT, out);
    free(measured_again);
    free(rows);
    sheet_free(&sheet);
}

void compare_render(const cJSON *answer, enum format format, FILE *out)
{
    if (format == FORMAT_TEXT) {
        compare_print(answer, out);
    } else if (format == FORMAT_JSON) {
        json_write(answer, out);
    } else {
        struct sheet sheet = compare_sheet(answer);
        sheet_render(&sheet, format, out);
        sheet_free(&sheet);
    }
}
