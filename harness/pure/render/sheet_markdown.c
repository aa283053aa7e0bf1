/* GitHub's and GitLab's Markdown, as for a job's summary. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "pure/render/sheet_formats.h"
#include "shared/base/text.h"

/* GitHub refuses a summary of more than 1 MiB. */
enum { ROWS_MAX = 2000 };

void put_markdown(FILE *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        /* Besides markup: what would become a link, a mention, an emoji or a list. */
        const bool links = (*at == ':' && at[1] && at[1] != ' ' && !isdigit(at[1])) ||
                           (*at == '.' && at - text >= 3 && text_starts(at - 3, "www"));
        const bool lists = at == text + strspn(text, " 0123456789") && strchr("-+.)", *at) &&
                           (at[1] == ' ' || at[1] == '-');
        if (links || lists || strchr("\\`*_[]<>|&~#@$!", *at))
            fputc('\\', out);
        fputc(*at == '\n' ? ' ' : *at, out);
    }
}

static void put_cell(FILE *out, const char *text)
{
    fputc(' ', out);
    put_markdown(out, text);
    fputs(" |", out);
}

static void put_table(const struct sheet *sheet, FILE *out)
{
    const bool grouped = sheet_has_groups(sheet), explained = sheet_has_messages(sheet);
    bool shown[SHEET_COLUMNS_MAX] = {0};
    char rule[16 * SHEET_COLUMNS_MAX] = "";
    fputs("\n| verdict |", out);
    if (grouped)
        put_cell(out, sheet->group_key);
    put_cell(out, "what");
    for (int i = 0; sheet->columns[i].key; i++) {
        shown[i] = sheet_shows(sheet, i);
        if (!shown[i])
            continue;
        put_cell(out, sheet->columns[i].title);
        TEXT_ADD(rule, "%s|", sheet->columns[i].kind == COLUMN_TEXT ? "---" : "--:");
    }
    fprintf(out, "%s\n|---|---|%s%s%s\n", explained ? " why |" : "", grouped ? "---|" : "", rule,
            explained ? "---|" : "");

    const struct sheet_case **rows = sheet_worst_first(sheet);
    for (int r = 0; r < sheet->count && r < ROWS_MAX; r++) {
        const char *bold = rows[r]->outcome == OUTCOME_FAIL ? "**" : "";
        struct short_text room;
        fprintf(out, "| %s", bold);
        put_markdown(out, rows[r]->verdict);
        fprintf(out, "%s |", bold);
        if (grouped)
            put_cell(out, rows[r]->group);
        put_cell(out, rows[r]->label);
        for (int i = 0; sheet->columns[i].key; i++)
            if (shown[i])
                put_cell(out, case_cell(sheet, rows[r], i, &room));
        if (explained)
            put_cell(out, rows[r]->message);
        fputc('\n', out);
    }
    free(rows);
    if (sheet->count > ROWS_MAX)
        fprintf(out, "\nThe other formats have %d more rows.\n", sheet->count - ROWS_MAX);
}

static void put_items(FILE *out, char *const *texts, int count)
{
    for (int i = 0; i < count; i++) {
        fputs("- ", out);
        put_markdown(out, texts[i] + strspn(texts[i], " \n"));
        fputc('\n', out);
    }
}

void render_markdown(const struct sheet *sheet, FILE *out)
{
    char *source = printable_copy(sheet->source);
    fprintf(out, "## gpubench %s%s", sheet->kind, *source ? ": " : "");
    put_markdown(out, source);
    free(source);
    fputs("\n\n**", out);
    put_markdown(out, sheet->headline);
    struct words labels = sheet_label_lines(sheet);
    fputs(sheet->note_count || labels.count ? "**\n\n" : "**\n", out);
    put_items(out, sheet->notes, sheet->note_count);
    put_items(out, labels.items, labels.count);
    words_free(&labels);
    if (sheet->count)
        put_table(sheet, out);
}
