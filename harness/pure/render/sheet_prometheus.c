/* Prometheus's text format, with no timestamps, as node_exporter's textfile collector needs it. */
#include <math.h>

#include "pure/render/sheet_formats.h"

static void put_label(FILE *out, const char *key, const char *text, char *separator)
{
    if (!text || !*text)
        return;
    fprintf(out, "%c%s=\"", *separator, key);
    for (; *text; text++) {
        if (*text == '\\' || *text == '"' || *text == '\n')
            fputc('\\', out);
        fputc(*text == '\n' ? 'n' : *text, out);
    }
    fputc('"', out);
    *separator = ',';
}

static void put_sample(const struct sheet *sheet, const struct sheet_case *row, const char *metric,
                       double value, FILE *out)
{
    char separator = '{';
    fprintf(out, "gpubench_%s_%s", sheet->kind, metric);
    put_label(out, sheet->group_key, row->group, &separator);
    put_label(out, sheet->name_key, row->name, &separator);
    put_label(out, "unit", row->unit, &separator);
    for (int i = 0; sheet->columns[i].key; i++)
        put_label(out, sheet->columns[i].key, row->texts[i], &separator);
    fprintf(out, "%s %.15g\n", separator == ',' ? "}" : "", value);
}

static void put_heading(const struct sheet *sheet, const char *metric, const char *help, FILE *out)
{
    fprintf(out, "# HELP gpubench_%s_%s %s\n# TYPE gpubench_%s_%s gauge\n", sheet->kind, metric,
            help, sheet->kind, metric);
}

void render_prometheus_figures(const struct sheet *sheet, FILE *out)
{
    for (int i = 0; sheet->columns[i].key; i++) {
        const struct column *column = &sheet->columns[i];
        for (int r = 0, written = 0; r < sheet->count; r++) {
            if (!isfinite(sheet->cases[r].figures[i]))
                continue;
            if (!written++)
                put_heading(sheet, column->key, column->help ? column->help : column->key, out);
            put_sample(sheet, &sheet->cases[r], column->key, sheet->cases[r].figures[i], out);
        }
    }
}

static void put_outcomes(const struct sheet *sheet, enum case_outcome outcome, const char *metric,
                         const char *help, FILE *out)
{
    put_heading(sheet, metric, help, out);
    for (int r = 0; r < sheet->count; r++)
        put_sample(sheet, &sheet->cases[r], metric, sheet->cases[r].outcome == outcome, out);
}

void render_prometheus(const struct sheet *sheet, FILE *out)
{
    put_heading(sheet, "passed", "1 if the verdict as a whole is a pass, else 0.", out);
    fprintf(out, "gpubench_%s_passed %d\n", sheet->kind, sheet->outcome == OUTCOME_PASS);
    if (sheet->count == 0)
        return;
    put_outcomes(sheet, OUTCOME_FAIL, "failed", "1 if it failed, else 0.", out);
    put_outcomes(sheet, OUTCOME_SKIPPED, "skipped", "1 if it neither passed nor failed, else 0.",
                 out);
    render_prometheus_figures(sheet, out);
}
