/* What a history says, in words. */
#include <stdlib.h>
#include <string.h>

#include "pure/render/history.h"
#include "pure/render/sheet_formats.h"
#include "pure/render/verdict_words.h"
#include "pure/report/dates.h"
#include "shared/base/text.h"

enum { FILES_NAMED = 10, DRIFTS_NAMED = 4, HOSTS_NAMED = 16, MESSAGE_MAX = 4000 };

static int nights_between(const struct history *history, int first, int last)
{
    return history->nights[last].day - history->nights[first].day + 1;
}

static int drift_nights(const struct history *history, const struct drift *drift)
{
    const struct track *track = drift->track;
    return nights_between(history, drift->first_night,
                          track ? track->points[track->count - 1].night
                                : drift->measure->last_night);
}

/* In logs, a test may stand for any of several collectives. */
static const char *name_measure(const struct measure *measure)
{
    return text_starts(measure->label, tests[measure->test].workload) &&
                   measure->test != TEST_COLLECTIVE
               ? test_names[measure->test]
               : measure->label;
}

static struct description describe_fall(const struct history *history, const struct drift *drift)
{
    struct description out;
    const struct short_text since = history_date(history, drift->first_night);
    const int falling = nights_between(history, drift->first_night, drift->end_night);
    const int nights = drift_nights(history, drift);
    TEXT_SET(out.text, "down %.1f%% ", 100 * drift->loss);
    if (drift->shape == FALL_STEP)
        TEXT_ADD(out.text, "in a step on %s, for %d nights so far", since.text, nights);
    else
        TEXT_ADD(out.text, "%s over %d nights from %s%s",
                 drift->shape == FALL_SLOPE ? "on a slope" : "in stages", falling, since.text,
                 falling < nights ? ", and level since" : "");
    return out;
}

/* The versions, if they changed within two nights of a step. */
static void append_versions(const struct history *history, const struct drift *drift, char *out,
                            size_t size)
{
    const char *before = NULL;
    for (int night = 0; night < history->night_count && drift->shape == FALL_STEP; night++) {
        const char *versions = history->nights[night].versions;
        char sentence[512];
        if (versions && before && abs(night - drift->first_night) <= 2 &&
            strcmp(before, versions) != 0) {
            TEXT_SET(sentence, " On %s, %s gave way to %s.", history_date(history, night).text,
                     before, versions);
            if (!strstr(out, sentence))
                text_append(out, size, "%s", sentence);
        }
        before = versions ? versions : before;
    }
}

/* `drift` is the first of its node's in its measure. */
static void append_drift(const struct history *history, const struct drift *drift, char *out,
                         size_t size)
{
    const struct track *track = drift->track;
    const struct reading_of_night *last = &track->points[track->count - 1];
    const char *unit = tests[drift->measure->test].unit;
    int alike = 0;
    for (const struct drift *d = drift + 1; d < history->drifts + history->drift_count; d++)
        alike += d->measure == drift->measure && d->track->node == track->node;
    text_append(out, size, "%s%s", *out ? " " : "", name_measure(drift->measure));
    if (*describe_part(track).text)
        text_append(out, size, " on %s", describe_part(track).text);
    if (*track->uuid)
        text_append(out, size, " (%.64s)", track->uuid);
    text_append(out, size, " is %s, against %s. It is at %s", describe_fall(history, drift).text,
                drift->against_others ? "the other nodes" : "its own past",
                describe_rate(last->value, unit).text);
    if (drift->against_others)
        text_append(out, size, ", and the fleet at %s",
                    describe_rate(drift->measure->usual[last->night], unit).text);
    text_append(out, size, ".");
    if (alike)
        text_append(out, size, " %d more of its GPUs %s down too.", alike,
                    alike > 1 ? "are" : "is");
    if (!drift->against_others)
        append_versions(history, drift, out, size);
}

static void append_drifts(const struct history *history, const struct history_node *node, char *out,
                          size_t size)
{
    const struct drift *first = NULL;
    int count = 0;
    for (int i = 0; node->drifts && i < history->drift_count; i++) {
        const struct drift *drift = &history->drifts[i];
        if (!drift->track || drift->track->node != node)
            continue;
        first = first ? first : drift;
        const struct drift *same = first;
        while (same->measure != drift->measure)
            same++;
        if (same == drift && count++ < DRIFTS_NAMED)
            append_drift(history, drift, out, size);
        else if (same == drift)
            text_append(out, size, " %s is down %.1f%%.", name_measure(drift->measure),
                        100 * drift->loss);
    }
}

static void append_verdict(const struct history *history, const struct history_node *node,
                           char *out, size_t size)
{
    const struct node_night *last = node_last_night(node), *first = last;
    const cJSON *problem = NULL;
    if (last->verdict == VERDICT_PASS)
        return;
    while (first > node->nights && first[-1].verdict == last->verdict)
        first--;
    text_append(out, size, "%s%s since %s%s%s.", *out ? " " : "", verdict_names[last->verdict],
                history_date(history, first->night).text, last->why ? ": " : "",
                last->why ? last->why : "");
    cJSON_ArrayForEach (problem, json_member(node->latest, "problems"))
        if (strcasecmp(json_text(problem, "grade"), verdict_names[last->verdict]) == 0)
            break;
    const char *text = json_text(problem, "text");
    if (*text)
        text_append(out, size, " %s%s", text, text[strlen(text) - 1] == '.' ? "" : ".");
}

static char *explain_node(const struct history *history, const struct history_node *node)
{
    char message[MESSAGE_MAX] = "";
    if (node_is_absent(history, node))
        TEXT_SET(message, "It last reported on %s.",
                 history_date(history, node_last_night(node)->night).text);
    append_verdict(history, node, message, sizeof message);
    append_drifts(history, node, message, sizeof message);
    return duplicate(message);
}

/* Nodes of which the same is to be said share a case. */
static void add_nodes(struct sheet *sheet, const struct history *history)
{
    const struct history_node **nodes = history_nodes_in_order(history);
    char **messages = allocate((size_t)history->node_count, sizeof *messages);
    int count = 0;
    for (; count < history->node_count && node_standing(history, nodes[count]) <= NODE_ABSENT;
         count++)
        messages[count] = explain_node(history, nodes[count]);
    for (int first = 0; first < count; first++) {
        struct words hosts = {0};
        char *message = messages[first];
        if (!message)
            continue;
        for (int i = first; i < count; i++) {
            if (!messages[i] || strcmp(messages[i], message) != 0)
                continue;
            words_add(&hosts, nodes[i]->host);
            if (i > first)
                free(messages[i]);
            messages[i] = NULL;
        }
        char *names = names_in_brief(&hosts, HOSTS_NAMED);
        sheet_add(sheet, (struct case_facts){.outcome = node_outcome(history, nodes[first]),
                                             .name = names,
                                             .verdict = node_state(history, nodes[first]),
                                             .message = message});
        free(names);
        free(message);
        words_free(&hosts);
    }
    free(messages);
    free(nodes);
}

static void note_fleet(struct sheet *sheet, const struct history *history)
{
    char text[MESSAGE_MAX] = "";
    int count = 0;
    for (; count < history->drift_count && !history->drifts[count].track; count++) {
        const struct drift *drift = &history->drifts[count];
        TEXT_ADD(text, "%s%s (%s) is %s", count ? "; " : "", name_measure(drift->measure),
                 drift->measure->setting, describe_fall(history, drift).text);
    }
    TEXT_ADD(text, ".");
    for (int i = 0; i < count; i++)
        append_versions(history, &history->drifts[i], text, sizeof text);
    if (count)
        sheet_note(sheet, "The fleet as a whole has become slower: %s", text);
}

static void note_uncleared(struct sheet *sheet, const struct history *history)
{
    char text[MESSAGE_MAX] = "";
    int count = 0;
    for (int i = 0; i < history->node_count; i++) {
        const struct history_node *node = history->nodes[i];
        if (!node->uncleared || node_is_gone(history, node) ||
            node_last_night(node)->verdict == VERDICT_FAIL)
            continue;
        if (count++ < HOSTS_NAMED)
            TEXT_ADD(text, "%s%s (%s, on %s)", *text ? "; " : "", node->host, node->uncleared,
                     date_of_day(node->uncleared_day).text);
    }
    if (count > HOSTS_NAMED)
        TEXT_ADD(text, "; and %d more", count - HOSTS_NAMED);
    if (count)
        sheet_note(sheet,
                   "These had a fault that comes and goes, and no repair is recorded: %s. Once a "
                   "node is repaired, test it with --repaired HOST.",
                   text);
}

static void note_files(struct sheet *sheet, const struct history *history)
{
    const struct words *unread = &history->unread, *others = &history->others;
    int files = 0, nights = 0;
    for (int i = 0; i < history->night_count; i++) {
        files += history->nights[i].files;
        nights += history->nights[i].files > 0;
    }
    sheet_note(sheet, "%d report%s of %d night%s, from %s to %s (UTC).%s", files,
               text_plural(files), nights, text_plural(nights), history_date(history, 0).text,
               history_date(history, history->night_count - 1).text,
               history->judged_anew ? " Each night is judged anew by your criteria." : "");
    if (history->improved_count)
        sheet_note(sheet,
                   "Warning: your criteria make %d verdict%s better than the runs recorded. Leave "
                   "out --criteria to see the recorded ones.",
                   history->improved_count, text_plural(history->improved_count));
    for (int i = 0; i < unread->count && i < FILES_NAMED; i++)
        sheet_note(sheet, "Left out: %s", unread->items[i]);
    if (unread->count > FILES_NAMED)
        sheet_note(sheet, "%d more files are left out.", unread->count - FILES_NAMED);
    if (others->count)
        sheet_note(sheet,
                   "Left out: %d report%s with no verdict on nodes, such as %s. Give those to "
                   "gpubench report by themselves.",
                   others->count, text_plural(others->count), others->items[0]);
}

static void conclude(struct sheet *sheet, const struct history *history)
{
    const struct night *night = &history->nights[history->night_count - 1];
    int total = 0, absent = 0, drifting = 0;
    for (int i = 0; i < history->node_count; i++) {
        if (node_is_gone(history, history->nodes[i]))
            continue;
        total++;
        absent += node_is_absent(history, history->nodes[i]);
        drifting += node_standing(history, history->nodes[i]) == NODE_DRIFTING;
    }
    char text[256];
    TEXT_SET(text, "%s: of %d node%s, %s", date_of_day(night->day).text, total, text_plural(total),
             describe_night(night).text);
    if (absent)
        TEXT_ADD(text, ", %d absent", absent);
    TEXT_ADD(text, ".");
    if (drifting)
        TEXT_ADD(text, " %d %s drifting down.", drifting, drifting > 1 ? "are" : "is");
    if (night->cluster)
        TEXT_ADD(text, " The cluster as a whole did not pass.");
    enum case_outcome outcome = OUTCOME_PASS;
    if (sheet->count || night_verdict(night) != VERDICT_PASS || history->unread.count)
        outcome = OUTCOME_SKIPPED;
    if (sheet_count(sheet, OUTCOME_FAIL) || night->cluster == VERDICT_FAIL)
        outcome = OUTCOME_FAIL;
    sheet_conclude(sheet, outcome, "%s", text);
    if (night->cluster)
        sheet_note(sheet, "The cluster: %s", night->problem);
}

struct sheet history_sheet(const struct history *history)
{
    static const struct column no_columns[] = {{0}};
    struct sheet sheet = {.kind = "history",
                          .group_key = "",
                          .name_key = "host",
                          .columns = no_columns,
                          .labels = history->labels};
    add_nodes(&sheet, history);
    conclude(&sheet, history);
    note_uncleared(&sheet, history);
    note_fleet(&sheet, history);
    note_files(&sheet, history);
    return sheet;
}
