/* What a history says, in words. */
#include <stdlib.h>
#include <string.h>

#include "pure/render/history.h"
#include "pure/render/sheet_formats.h"
#include "pure/report/dates.h"
#include "shared/base/text.h"

enum { FILES_NAMED = 10, DRIFTS_NAMED = 4, MESSAGE_MAX = 4000 };

/* In the order in which nodes are listed. */
enum standing { FAILED, DRIFTING, UNTESTED, ABSENT, FAILED_BEFORE, SOUND, GONE, STANDINGS };

static bool is_absent(const struct history *history, const struct history_node *node)
{
    return node_last_night(node)->night < history->night_count - 1;
}

int node_count_nights(const struct history_node *node, enum verdict verdict)
{
    int count = 0;
    for (int i = 0; i < node->night_count; i++)
        count +=
            (node->nights[i].failed_earlier ? VERDICT_FAIL : node->nights[i].verdict) == verdict;
    return count;
}

static enum standing standing_of(const struct history *history, const struct history_node *node)
{
    const enum verdict verdict = node_last_night(node)->verdict;
    if (node_is_gone(history, node))
        return GONE;
    if (verdict == VERDICT_FAIL)
        return FAILED;
    if (node->drifts)
        return DRIFTING;
    if (verdict == VERDICT_UNTESTED)
        return UNTESTED;
    if (is_absent(history, node))
        return ABSENT;
    return node_count_nights(node, VERDICT_FAIL) ? FAILED_BEFORE : SOUND;
}

const struct history_node **history_nodes_in_order(const struct history *history)
{
    const struct history_node **nodes =
        allocate((size_t)history->node_count, sizeof(struct history_node *));
    for (int standing = 0, used = 0; standing < STANDINGS; standing++)
        for (int i = 0; i < history->node_count; i++)
            if ((int)standing_of(history, history->nodes[i]) == standing)
                nodes[used++] = history->nodes[i];
    return nodes;
}

const char *node_state(const struct history *history, const struct history_node *node)
{
    static const char *const states[] = {"FAIL", "drifting", "UNTESTED", "absent",
                                         "PASS", "PASS",     "gone"};
    return states[standing_of(history, node)];
}

enum case_outcome node_outcome(const struct history *history, const struct history_node *node)
{
    const enum standing standing = standing_of(history, node);
    if (standing == FAILED)
        return OUTCOME_FAIL;
    return standing == SOUND || standing == FAILED_BEFORE ? OUTCOME_PASS : OUTCOME_SKIPPED;
}

enum verdict night_verdict(const struct night *night)
{
    enum verdict worst = night->cluster;
    for (enum verdict verdict = worst; verdict < VERDICT_COUNT; verdict++)
        if (night->counts[verdict])
            worst = verdict;
    return worst;
}

struct description describe_night(const struct night *night)
{
    struct description out;
    TEXT_SET(out.text, "%d passed, %d failed", night->counts[VERDICT_PASS],
             night->counts[VERDICT_FAIL]);
    if (night->counts[VERDICT_UNTESTED])
        TEXT_ADD(out.text, ", %d untested", night->counts[VERDICT_UNTESTED]);
    return out;
}

char *night_labels(const struct night *night, int most)
{
    const int first = night->labels.count > most ? night->labels.count - most : 0;
    char *text = NULL;
    size_t length = 0;
    FILE *out = allocated(open_memstream(&text, &length));
    for (int i = first; i < night->labels.count; i++)
        fprintf(out, "%s%s", i > first ? "; " : "", night->labels.items[i]);
    if (first)
        fprintf(out, "; and those of %d earlier run%s", first, text_plural(first));
    fclose(out);
    return allocated(text);
}

struct short_text history_date(const struct history *history, int night)
{
    return date_of_day(history->nights[night].day);
}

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

struct short_text describe_part(const struct track *track)
{
    struct short_text out = {""};
    if (track->device)
        TEXT_SET(out.text, "device %d", track->device - 1);
    else if (*track->pci || *track->uuid)
        TEXT_SET(out.text, "GPU%s%s", *track->pci ? " " : "", track->pci);
    return out;
}

bool measure_is_shown(const struct history *history, const struct measure *measure)
{
    bool is_newest = true;
    for (int i = 0; i < history->measure_count; i++)
        is_newest &= history->measures[i]->test != measure->test ||
                     history->measures[i]->last_night <= measure->last_night;
    return is_newest || 5 * measure->night_count >= history->night_count;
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
    text_append(out, size, "%s%s", *out ? " " : "", test_names[drift->measure->test]);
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
            text_append(out, size, " %s is down %.1f%%.", test_names[drift->measure->test],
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

static void add_node(struct sheet *sheet, const struct history *history,
                     const struct history_node *node)
{
    char message[MESSAGE_MAX] = "";
    if (is_absent(history, node))
        TEXT_SET(message, "Its last report is of %s.",
                 history_date(history, node_last_night(node)->night).text);
    append_verdict(history, node, message, sizeof message);
    append_drifts(history, node, message, sizeof message);
    sheet_add(sheet, (struct case_facts){.outcome = node_outcome(history, node),
                                         .name = node->host,
                                         .verdict = node_state(history, node),
                                         .message = message});
}

static void note_fleet(struct sheet *sheet, const struct history *history)
{
    char text[MESSAGE_MAX] = "";
    int count = 0;
    for (; count < history->drift_count && !history->drifts[count].track; count++) {
        const struct drift *drift = &history->drifts[count];
        TEXT_ADD(text, "%s%s (%s) is %s", count ? "; " : "", test_names[drift->measure->test],
                 drift->measure->setting, describe_fall(history, drift).text);
    }
    TEXT_ADD(text, ".");
    for (int i = 0; i < count; i++)
        append_versions(history, &history->drifts[i], text, sizeof text);
    if (count)
        sheet_note(sheet, "The fleet as a whole has become slower: %s", text);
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
        absent += is_absent(history, history->nodes[i]);
        drifting += standing_of(history, history->nodes[i]) == DRIFTING;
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
    const struct history_node **nodes = history_nodes_in_order(history);
    for (int i = 0; i < history->node_count && standing_of(history, nodes[i]) <= ABSENT; i++)
        add_node(&sheet, history, nodes[i]);
    free(nodes);
    conclude(&sheet, history);
    note_fleet(&sheet, history);
    note_files(&sheet, history);
    return sheet;
}
