/* A history on the terminal, and in Markdown, which shows the same tables as code. */
#include <stdlib.h>
#include <string.h>

#include "pure/render/history.h"
#include "pure/render/sheet_formats.h"
#include "pure/render/table.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

enum { STRIP_NIGHTS = 35, NODES_MAX = 256, TEXT_NIGHTS = 7, MARKDOWN_NIGHTS = 400 };
enum { LABELS_SHOWN = 4, LABEL_BYTES_SHOWN = 1900 };

static char letter_of(const struct node_night *night)
{
    if (night->failed_earlier && night->verdict == VERDICT_PASS)
        return 'r';
    return " .UF"[night->verdict];
}

static void add_strip(struct table *table, const struct history *history,
                      const struct history_node *node, int first)
{
    char strip[STRIP_NIGHTS + 1];
    TEXT_SET(strip, "%*s", history->night_count - first, "");
    for (int i = 0; i < node->night_count; i++)
        if (node->nights[i].night >= first)
            strip[node->nights[i].night - first] = letter_of(&node->nights[i]);
    table_add_row(table);
    table_add_cell(table, "%s", node->host);
    table_add_cell(table, "%s", node_state(history, node));
    table_add_cell(table, "|%s|", strip);
    table_add_cell(table, "%d", node->night_count);
    table_add_cell(table, "%d", node_count_nights(node, VERDICT_FAIL));
}

static void print_nodes(const struct history *history, FILE *out)
{
    const int first = history->night_count > STRIP_NIGHTS ? history->night_count - STRIP_NIGHTS : 0;
    const struct history_node **nodes = history_nodes_in_order(history);
    char heading[160];
    struct table table = {{{"node", TABLE_LABEL},
                           {"now", TABLE_TEXT},
                           {"by night", TABLE_TEXT},
                           {"nights"},
                           {"failed"}}};
    for (int i = 0; i < history->node_count && i < NODES_MAX; i++)
        add_strip(&table, history, nodes[i], first);
    free(nodes);
    TEXT_SET(heading, "Verdicts from %s to %s", history_date(history, first).text,
             history_date(history, history->night_count - 1).text);
    table_print(&table, heading, out);
    fputs(". passed, F failed, U untested, r passed a re-test, blank absent.\n", out);
    if (first)
        fputs("The two counts are of all nights.\n", out);
    if (history->node_count > NODES_MAX)
        fprintf(out, "%d more nodes are left out.\n", history->node_count - NODES_MAX);
}

static void print_figures(const struct history *history, FILE *out)
{
    struct table table = {{{"test", TABLE_LABEL},
                           {"nights"},
                           {"first"},
                           {"last"},
                           {"change"},
                           {"lowest"},
                           {"unit", TABLE_TEXT}}};
    for (int i = 0; i < history->measure_count; i++) {
        const struct measure *m = history->measures[i];
        bool has_sibling = false;
        if (!measure_is_shown(history, m))
            continue;
        for (int j = 0; j < history->measure_count; j++)
            has_sibling |= j != i && history->measures[j]->test == m->test &&
                           measure_is_shown(history, history->measures[j]);
        table_add_row(&table);
        if (has_sibling)
            table_add_cell(&table, "%s: %s, %s", test_names[m->test], m->label, m->setting);
        else
            table_add_cell(&table, "%s", test_names[m->test]);
        table_add_cell(&table, "%d", m->night_count);
        table_add_figure(&table, m->usual[m->first_night]);
        table_add_figure(&table, m->usual[m->last_night]);
        table_add_cell(&table, "%+.1f%%",
                       100 * (m->usual[m->last_night] / m->usual[m->first_night] - 1));
        table_add_figure(&table, m->lowest[m->last_night]);
        table_add_cell(&table, "%s", tests[m->test].unit);
    }
    table_print(&table, "The median on the first and the last night, and the lowest on the last",
                out);
}

static void print_nights(const struct history *history, int most, FILE *out)
{
    struct table table = {{{"night", TABLE_TEXT}, {"verdict", TABLE_TEXT}, {"nodes", TABLE_TEXT}}};
    for (int i = history->night_count - 1; i >= 0 && table.count < most; i--) {
        const struct night *night = &history->nights[i];
        if (!night->files)
            continue;
        table_add_row(&table);
        table_add_cell(&table, "%s", history_date(history, i).text);
        table_add_cell(&table, "%s", verdict_names[night_verdict(night)]);
        table_add_cell(&table, "%s", describe_night(night).text);
        char *labels = night_labels(night, LABELS_SHOWN);
        if (*labels)
            table_add_remark(&table, "%.*s%s", LABEL_BYTES_SHOWN, labels,
                             strlen(labels) > LABEL_BYTES_SHOWN ? " ... (the page has the rest)"
                                                                : "");
        free(labels);
    }
    table_print(&table, "The newest nights", out);
}

void history_print_text(const struct history *history, FILE *out)
{
    struct sheet sheet = history_sheet(history);
    sheet_render(&sheet, FORMAT_TEXT, out);
    for (int i = 0; i < sheet.count && i < NODES_MAX; i++) {
        char lead[16];
        TEXT_SET(lead, "%-10s", sheet.cases[i].verdict);
        fputs(i ? "" : "\n", out);
        print_wrapped(out, lead, "%s", sheet.cases[i].name);
        print_wrapped(out, "  ", "%s", sheet.cases[i].message);
    }
    sheet_free(&sheet);
    print_nodes(history, out);
    print_figures(history, out);
    print_nights(history, TEXT_NIGHTS, out);
}

/* Unlike a fenced block, an indented one cannot be ended by the text in it. */
void history_render_markdown(const struct history *history, FILE *out)
{
    struct sheet sheet = history_sheet(history);
    char *text = NULL;
    size_t length = 0;
    FILE *tables = allocated(open_memstream(&text, &length));
    render_markdown(&sheet, out);
    sheet_free(&sheet);
    print_nodes(history, tables);
    print_figures(history, tables);
    print_nights(history, MARKDOWN_NIGHTS, tables);
    fclose(tables);
    fputs("\n### Night by night\n\n", out);
    for (char *rest = allocated(text), *line = NULL; (line = strsep(&rest, "\n")) && rest;)
        if (*line || line != text)
            fprintf(out, "%s%s\n", *line ? "    " : "", line);
    free(text);
}
