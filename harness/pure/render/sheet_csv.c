/* A row for each case, quoted as RFC 4180 says. The columns do not depend on the data, except
 * that labels and then the sheet's csv_keys add theirs at the end. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pure/render/sheet_formats.h"
#include "pure/report/labels.h"

void csv_put_text(FILE *out, const char *text)
{
    /* A spreadsheet would take these for the start of a formula. */
    const char first = text[strspn(text, " \n")];
    const bool formula = first && strchr("=+-@", first);
    const bool quoted = formula || strpbrk(text, "\",;\n");
    fprintf(out, "%s%s", quoted ? "\"" : "", formula ? "'" : "");
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fputs(quoted ? "\"" : "", out);
}

/* A cell with the comma before it. */
static void put_labels(FILE *out, const cJSON *labels)
{
    fputc(',', out);
    if (!labels)
        return;
    char *text = labels_describe(labels), *printable = printable_copy(text);
    csv_put_text(out, printable);
    free(printable);
    free(text);
}

static const cJSON *labels_of_newest(const cJSON *baselines)
{
    return json_member(cJSON_GetArrayItem(baselines, cJSON_GetArraySize(baselines) - 1), "labels");
}

void csv_heading(const struct sheet *sheet, bool labelled, FILE *out)
{
    fprintf(out, "%s,%s,outcome,verdict,unit,", sheet->group_key, sheet->name_key);
    for (const struct column *column = sheet->columns; column->key; column++)
        fprintf(out, "%s,", column->key);
    fputs(labelled ? "message,labels" : "message", out);
    fputs(labelled && sheet->baselines ? ",baseline_labels" : "", out);
    for (int i = 0; i < sheet->csv_keys.count; i++)
        fprintf(out, ",%s", sheet->csv_keys.items[i]);
    fputc('\n', out);
}

void csv_rows(const struct sheet *sheet, bool labelled, FILE *out)
{
    for (int r = 0; r < sheet->count; r++) {
        const struct sheet_case *row = &sheet->cases[r];
        const char *fixed[] = {row->group, row->name, outcome_names[row->outcome], row->verdict,
                               row->unit};
        for (int i = 0; i < COUNT_OF(fixed); i++) {
            csv_put_text(out, fixed[i]);
            fputc(',', out);
        }
        for (int i = 0; sheet->columns[i].key; i++) {
            if (row->texts[i])
                csv_put_text(out, row->texts[i]);
            else if (isfinite(row->figures[i]))
                fprintf(out, "%.15g", row->figures[i]);
            fputc(',', out);
        }
        csv_put_text(out, row->message);
        if (labelled)
            put_labels(out, row->labels ? row->labels : sheet->labels);
        if (labelled && sheet->baselines)
            put_labels(out, labels_of_newest(sheet->baselines));
        for (int i = 0; i < sheet->csv_keys.count; i++) {
            fputc(',', out);
            csv_put_text(out, i < row->csv_cells.count ? row->csv_cells.items[i] : "");
        }
        fputc('\n', out);
    }
}

void render_csv(const struct sheet *sheet, FILE *out)
{
    bool labelled = sheet->labels || labels_of_newest(sheet->baselines);
    for (int i = 0; i < sheet->count; i++)
        labelled |= sheet->cases[i].labels != NULL;
    csv_heading(sheet, labelled, out);
    csv_rows(sheet, labelled, out);
}
