/* One page that needs nothing else: no script, font or picture, and a policy that forbids them. */
#include <stdlib.h>

#include "pure/render/sheet_formats.h"

static const char style[] =
    ":root{color-scheme:light dark;--ink:#1b2430;--soft:#586474;--line:#d9dee5;--page:#f5f6f8;"
    "--card:#fff;--pass:#17733b;--fail:#bb2222;--skipped:#8a5d00;--s0:#0072b2;--s1:#d55e00;"
    "--s2:#009e73;--s3:#a8559c;--s4:#b88a00;--s5:#56b4e9;--s6:#6b5b3e;--s7:#444}\n"
    "@media(prefers-color-scheme:dark){:root{--ink:#e4e8ee;--soft:#9ba7b6;--line:#353d49;"
    "--page:#12161c;--card:#1b212a;--pass:#58c785;--fail:#ff7b72;--skipped:#e0b04a;--s0:#4aa8e0;"
    "--s6:#b9a57c;--s7:#ccc}}\n"
    "body{font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--page);"
    "max-width:1180px;margin:0 auto;padding:16px 20px 40px;overflow-wrap:anywhere}\n"
    "h1{font-size:22px;margin:0}h2{font-size:18px;margin:26px 0 2px}"
    "h2+p{margin:0 0 10px;color:var(--soft)}\n"
    "header,figure,.table{background:var(--card);border:1px solid var(--line);border-radius:8px;"
    "margin:0;padding:12px 14px}\n"
    "header{border-left:6px solid}header ul{margin:6px 0 0;padding-left:18px;color:var(--ink)}"
    "header small{color:var(--soft)}\n"
    ".pass{color:var(--pass)}.fail{color:var(--fail)}.skipped{color:var(--skipped)}\n"
    ".charts{display:grid;gap:12px;grid-template-columns:repeat(auto-fill,minmax(290px,1fr))}\n"
    "figcaption{font-weight:600;font-size:14px}figcaption small{display:block;font-weight:400;"
    "color:var(--soft)}\n"
    "svg{display:block;width:100%;height:auto;overflow:visible}"
    "svg text{font-size:11px;fill:var(--soft)}.grid{stroke:var(--line)}\n"
    "svg g{fill:currentColor}polyline{fill:none;stroke:currentColor;stroke-width:2}"
    ".ideal{color:var(--soft)}.ideal polyline{stroke-width:1;stroke-dasharray:4 3}"
    ".cell text{text-anchor:middle}.wide{grid-column:1/-1}\n"
    ".legend{font-size:12px;margin:4px 0 0}.legend span{margin-right:10px;display:inline-block}"
    ".legend i{display:inline-block;width:10px;height:10px;margin-right:4px;border-radius:2px;"
    "background:currentColor}.legend .ideal{width:14px;height:3px;background:0;"
    "border-top:1px dashed;border-radius:0}\n"
    ".table{overflow-x:auto;margin-top:8px}table{border-collapse:collapse;width:100%;font-size:"
    "13px}"
    "th,td{padding:3px 8px;text-align:left;vertical-align:top;border-bottom:1px solid var(--line);"
    "overflow-wrap:break-word}tr:last-child td{border:0}td:first-child{white-space:nowrap}"
    ".number{text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums}\n";

void put_markup(FILE *out, const char *text)
{
    char *copy = printable_copy(text);
    for (const char *at = copy; *at; at++) {
        if (*at == '<' || *at == '>' || *at == '&' || *at == '"' || *at == '\'' || *at == '\n')
            fprintf(out, "&#%d;", *at);
        else
            fputc(*at, out);
    }
    free(copy);
}

void html_start(FILE *out, const char *kind)
{
    html_start_with_style(out, kind, "");
}

void html_start_with_style(FILE *out, const char *kind, const char *more_style)
{
    fprintf(out,
            "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
            "style-src 'unsafe-inline'\">\n"
            "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
            "<title>gpubench %s</title>\n<style>\n%s%s</style>\n</head>\n<body>\n",
            kind, style, more_style);
}

void html_end(FILE *out)
{
    fputs("</body>\n</html>\n", out);
}

static void put_items(FILE *out, char *const *texts, int count)
{
    for (int i = 0; i < count; i++) {
        fputs("<li>", out);
        put_markup(out, texts[i]);
        fputs("</li>\n", out);
    }
}

void html_verdict(const struct sheet *sheet, FILE *out)
{
    fprintf(out, "<header class=\"%s\"><small>gpubench %s</small><h1>",
            outcome_names[sheet->outcome], sheet->kind);
    put_markup(out, sheet->headline);
    fputs("</h1>\n<ul>\n", out);
    struct words labels = sheet_label_lines(sheet);
    put_items(out, sheet->notes, sheet->note_count);
    put_items(out, labels.items, labels.count);
    words_free(&labels);
    fputs("</ul></header>\n", out);
}

static void put_cell(FILE *out, const char *element, const char *class, const char *text)
{
    fprintf(out, *class ? "<%s class=\"%s\">" : "<%s>", element, class);
    put_markup(out, text);
    fprintf(out, "</%s>", element);
}

static const char *class_of(const struct column *column)
{
    return column->kind == COLUMN_TEXT ? "" : "number";
}

static void put_table(const struct sheet *sheet, int count, FILE *out)
{
    const bool grouped = sheet_has_groups(sheet), explained = sheet_has_messages(sheet);
    bool shown[SHEET_COLUMNS_MAX] = {0};
    if (!count)
        return;
    fputs("<div class=\"table\"><table>\n<tr><th>verdict</th>", out);
    if (grouped)
        put_cell(out, "th", "", sheet->group_key);
    put_cell(out, "th", "", "what");
    for (int i = 0; sheet->columns[i].key; i++) {
        shown[i] = sheet_shows(sheet, i);
        if (shown[i])
            put_cell(out, "th", class_of(&sheet->columns[i]), sheet->columns[i].title);
    }
    fputs(explained ? "<th>why</th></tr>\n" : "</tr>\n", out);

    const struct sheet_case **rows = sheet_worst_first(sheet);
    for (int r = 0; r < count; r++) {
        struct short_text room;
        fputs("<tr title=\"", out);
        put_markup(out, rows[r]->name);
        fputs("\">", out);
        put_cell(out, "td", outcome_names[rows[r]->outcome], rows[r]->verdict);
        if (grouped)
            put_cell(out, "td", "", rows[r]->group);
        put_cell(out, "td", "", rows[r]->label);
        for (int i = 0; sheet->columns[i].key; i++)
            if (shown[i])
                put_cell(out, "td", class_of(&sheet->columns[i]),
                         case_cell(sheet, rows[r], i, &room));
        if (explained)
            put_cell(out, "td", "", rows[r]->message);
        fputs("</tr>\n", out);
    }
    free(rows);
    fputs("</table></div>\n", out);
}

void html_cases(const struct sheet *sheet, FILE *out)
{
    put_table(sheet, sheet->count, out);
}

void html_failures(const struct sheet *sheet, FILE *out)
{
    put_table(sheet, sheet_count(sheet, OUTCOME_FAIL), out);
}
