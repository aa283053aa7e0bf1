/* What all the formats of a history ask of it. */
#include "pure/render/history.h"

#include <stdlib.h>

#include "pure/report/dates.h"
#include "shared/base/text.h"

bool node_is_absent(const struct history *history, const struct history_node *node)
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

enum node_standing node_standing(const struct history *history, const struct history_node *node)
{
    const enum verdict verdict = node_last_night(node)->verdict;
    if (node_is_gone(history, node))
        return NODE_GONE;
    if (verdict == VERDICT_FAIL)
        return NODE_FAILED;
    if (node->drifts)
        return NODE_DRIFTING;
    if (verdict == VERDICT_UNTESTED)
        return NODE_UNTESTED;
    if (node_is_absent(history, node))
        return NODE_ABSENT;
    return node_count_nights(node, VERDICT_FAIL) ? NODE_FAILED_BEFORE : NODE_SOUND;
}

const struct history_node **history_nodes_in_order(const struct history *history)
{
    const struct history_node **nodes =
        allocate((size_t)history->node_count, sizeof(struct history_node *));
    for (int standing = 0, used = 0; standing < NODE_STANDINGS; standing++)
        for (int i = 0; i < history->node_count; i++)
            if ((int)node_standing(history, history->nodes[i]) == standing)
                nodes[used++] = history->nodes[i];
    return nodes;
}

const char *node_state(const struct history *history, const struct history_node *node)
{
    static const char *const states[] = {"FAIL", "drifting", "UNTESTED", "absent",
                                         "PASS", "PASS",     "gone"};
    return states[node_standing(history, node)];
}

enum case_outcome node_outcome(const struct history *history, const struct history_node *node)
{
    const enum node_standing standing = node_standing(history, node);
    if (standing == NODE_FAILED)
        return OUTCOME_FAIL;
    return standing == NODE_SOUND || standing == NODE_FAILED_BEFORE ? OUTCOME_PASS
                                                                    : OUTCOME_SKIPPED;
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
