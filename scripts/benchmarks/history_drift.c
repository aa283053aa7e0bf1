/* For history.py: what gpubench report would say about drift after each night, without the time
 * that it takes to write and read a folder of reports again for each.
 *
 * It reads NIGHTS, and then for each night COUNT and as many figures, each as TEST NODE GPU VALUE.
 * It prints a line for each drift: NIGHT TEST NODE GPU SHAPE LOSS, where the fleet is node -1. */
#include <stdlib.h>

#include "pure/judge/accept/drift.h"
#include "shared/base/text.h"

struct sample {
    int test, node, gpu;
    double value;
};

static void add(struct history *history, const struct sample *sample)
{
    char host[16];
    TEXT_SET(host, "%d", sample->node);
    char *name = (char *)test_names[sample->test];
    struct measure *measure = history_measure(
        history, (struct measure){.key = name, .test = sample->test, .label = "", .setting = ""});
    const struct track part = {
        .node = history_node(history, host), .uuid = "", .pci = "", .device = sample->gpu};
    history_add_figure(history, measure_track(measure, part), sample->value);
}

static void print_drifts(struct history *history)
{
    history->drift_count = 0;
    history_find_drift(history);
    for (const struct drift *d = history->drifts; d < history->drifts + history->drift_count; d++)
        printf("%d %d %s %d %d %.4f\n", history->night_count - 1, d->measure->test,
               d->track ? d->track->node->host : "-1", d->track ? d->track->device : 0, d->shape,
               d->loss);
}

/* Every part has a figure on every night. */
static void forget_last_night(struct history *history)
{
    history->night_count--;
    for (int m = 0; m < history->measure_count; m++) {
        history->measures[m]->last_night--;
        for (int i = 0; i < history->measures[m]->track_count; i++)
            history->measures[m]->tracks[i]->count--;
    }
}

int main(void)
{
    struct history history = {0};
    struct sample sample;
    int nights = 0, count = 0;
    if (scanf("%d", &nights) != 1)
        return 1;
    for (int night = nights - 1; night >= 0; night--) { /* the newest comes first */
        history_add_night(&history, night);
        if (scanf("%d", &count) != 1)
            return 1;
        while (count-- &&
               scanf("%d %d %d %lf", &sample.test, &sample.node, &sample.gpu, &sample.value) == 4)
            add(&history, &sample);
    }
    history_finish(&history);
    for (; history.night_count > 1; forget_last_night(&history))
        print_drifts(&history);
    return 0;
}
