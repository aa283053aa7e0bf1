/* A row for each case, quoted as RFC 4180 says. The columns do not depend on the data. */
#include <math.h>
#include <string.h>

#include "pure/render/sheet_formats.h"

static void put_text(FILE *out, const char *text)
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

void render_csv(const struct sheet *sheet, FILE *out)
{
    fprintf(out, "%s,%s,outcome,verdict,unit,", sheet->group_key, sheet->name_key);
    for (const struct column *column = sheet->columns; column->key; column++)
        fprintf(out, "%s,", column->key);
    fputs("message\n", out);

    for (int r = 0; r < sheet->count; r++) {
        const struct sheet_case *row = &sheet->cases[r];
        const char *fixed[] = {row->group, row->name, outcome_names[row->outcome], row->verdict,
                               row->unit};
        for (int i = 0; i < COUNT_OF(fixed); i++) {
            put_text(out, fixed[i]);
            fputc(',', out);
        }
        for (int i = 0; sheet->columns[i].key; i++) {
            if (row->texts[i])
                put_text(out, row->texts[i]);
            else if (isfinite(row->figures[i]))
                fprintf(out, "%.15g", row->figures[i]);
            fputc(',', out);
        }
        put_text(out, row->message);
        fputc('\n', out);
    }
}
