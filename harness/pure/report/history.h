/* What is kept of a folder of nightly acceptance reports: each node's verdicts and figures, and
 * none of the reports. pure/judge/accept/history_read.h fills it. A `night` is a place in `nights`,
 * and every list that has one is oldest first. */
#pragma once

#include "pure/report/tests.h"
#include "shared/base/words.h"

/* A node that has been absent for longer has left the fleet. */
enum { GONE_DAYS = 30 };

/* From best to worst. */
enum verdict { VERDICT_NONE, VERDICT_PASS, VERDICT_UNTESTED, VERDICT_FAIL, VERDICT_COUNT };
extern const char *const verdict_names[];

/* It may have had no run at all. */
struct night {
    int day;                          /* counted from 1970 */
    int files, counts[VERDICT_COUNT]; /* the latter of its nodes */
    char *path;           /* of its newest report; this and the other texts may be NULL */
    struct words labels;  /* each run's, without repeats */
    char *versions;       /* "driver 580.65.06, NCCL 2.28.9", as on most of its nodes */
    enum verdict cluster; /* VERDICT_NONE unless there was a problem that is no one node's */
    char *problem;
};

struct node_night {
    int night;
    enum verdict verdict;
    bool failed_earlier; /* in another run of that night */
    char *why;           /* "memory slow 0000:1a:00.0", or NULL */
};

struct history_node {
    char *host;
    struct node_night *nights; /* only those on which it was there, so at least one */
    int night_count;
    cJSON *latest;      /* its last night, as an item of an acceptance's "nodes" */
    struct words uuids; /* of its GPUs on that night */
    bool repaired;      /* a night that has been read so far says so */
    /* Its newest fault of a kind that a good night does not clear, and the day; or NULL. */
    char *uncleared;
    int uncleared_day;
    bool drifts;
};

struct reading_of_night {
    int night;
    float value;
};

/* The figures of one GPU, one node or the cluster under the same conditions. */
struct track {
    struct history_node *node; /* NULL for the cluster */
    char *uuid, *pci;          /* "" unless it is of a GPU */
    int device;                /* without either, its place on the node; else 0 */
    bool is_shared;            /* its newest figure is of the node's only pair */
    struct reading_of_night *points;
    int count;
};

/* Figures that can be compared. */
struct measure {
    char *key; /* spells out their conditions */
    enum test test;
    char *label, *setting; /* "vecadd 1 GiB", and "NVIDIA H200, 8 GPUs, NVLink" */
    struct track **tracks; /* after history_finish, by host */
    int track_count;
    void *track_tree;
    /* By night, after history_finish; NaN where there is no figure. */
    double *lowest, *usual, *highest;
    int first_night, last_night, night_count;
};

enum fall_shape { FALL_STEP, FALL_SLOPE, FALL_STAGES };

/* Figures that have fallen, and are still low. */
struct drift {
    const struct measure *measure;
    const struct track *track; /* NULL if it is the whole fleet's */
    enum fall_shape shape;
    double loss;                /* 0.05 is 5% */
    int first_night, end_night; /* the first that was lower, and the one on which the fall ended */
    bool against_others;        /* or else, against its own past alone */
};

/* Starts as zeros. */
struct history {
    struct night *nights;
    struct history_node **nodes; /* after history_finish, by host */
    struct measure **measures;   /* likewise, by test */
    struct drift *drifts;        /* the fleet's, and then by host with the largest loss first */
    int night_count, node_count, measure_count, drift_count;
    void *node_tree;
    cJSON *labels;       /* of the newest run, or NULL */
    bool judged_anew;    /* by the user's criteria */
    int improved_count;  /* of nodes' verdicts, over all nights, that this made better than recorded
                          */
    struct words unread; /* a message for each file that could not be used */
    struct words others; /* the paths of reports that say nothing about nodes */
};

/* Nights are added newest first, and all that follows is of the one that was added last. Nights
 * without a run are put in between, but at most a week of them. */
struct night *history_add_night(struct history *history, int day);
/* These three find it, or else add it. They copy the texts. */
struct history_node *history_node(struct history *history, const char *host);
struct measure *history_measure(struct history *history, struct measure like);
struct track *measure_track(struct measure *measure, struct track like);
/* Takes over `why`. */
void history_add_verdict(struct history *history, struct history_node *node,
                         struct node_night said);
/* A track has one figure a night: of several, the highest. */
void history_add_figure(const struct history *history, struct track *track, double value);
/* Puts all in order. Nothing can be added after it. */
void history_finish(struct history *history);
void history_close(struct history *history);

static inline const struct node_night *node_last_night(const struct history_node *node)
{
    return &node->nights[node->night_count - 1];
}

/* How many days before the newest night it was. */
static inline int history_age(const struct history *history, int night)
{
    return history->nights[history->night_count - 1].day - history->nights[night].day;
}

static inline bool node_is_gone(const struct history *history, const struct history_node *node)
{
    return history_age(history, node_last_night(node)->night) > GONE_DAYS;
}
