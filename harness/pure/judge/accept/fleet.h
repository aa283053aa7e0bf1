/* The nodes that a set of reports speaks of, with their devices and figures. It points into the
 * reports. "Facts" are what a report's "nodes" say; any of their members may be of the wrong type.
 */
#pragma once

#include "pure/judge/accept/criteria.h"
#include "pure/report/view.h"

enum { NO_RANK = -1 };

/* A GPU, or on the CPU backend, a rank. */
struct device {
    const char *name, *uuid, *pci; /* on the CPU backend the last two are "" */
    int rank;                      /* in the latest report, or NO_RANK */
    const cJSON *facts;            /* the latest, or NULL */
    unsigned measured;             /* the tests that gave it a figure */
    int times_throttled;
};

struct node {
    const char *host;
    bool on_gpu;
    int device_count;
    struct device *devices;
    const cJSON *facts;    /* the latest, or NULL */
    const cJSON *software; /* of the latest report in which it had rank 0, or NULL */
    bool reported;         /* some report holds its results, and does not merely name it */
    bool finished;         /* one of those is of a run that came to its end */
    unsigned required;     /* a set of tests */
    unsigned measured;     /* the tests, other than those of single GPUs, that it came through */
    int paired_gpus;       /* the most of its devices that worked in one pair of nodes */
    double largest_size[TEST_COUNT];
    double best_value[TEST_COUNT];        /* 0 if it has no figure */
    const char *skip_reasons[TEST_COUNT]; /* NULL if no report gives one */
    cJSON *problems;
};

/* Figures that were taken under the same conditions can be compared. */
struct conditions {
    enum test test;
    const char *model, *dtype;
    double size;     /* bytes; in training, parameters */
    double depth;    /* a matmul's k; in training, the micro-batch */
    int gpus;        /* that worked together; in `peer`, the node's; 0 where each works alone */
    int cpu_threads; /* on the CPU backend, those that worked on the node at once */
};

/* One measured rate of a device, a node or the cluster, which is its subject. */
struct figure {
    struct conditions conditions;
    struct node *node;          /* NULL for the whole cluster */
    struct device *device;      /* NULL for a whole node */
    const struct node *partner; /* in a pair */
    double value;
    bool steady;          /* its samples show that several rounds each came out like this */
    bool at_largest_size; /* its node took the test at no larger size */
    const struct view *report;
    const struct row *row;
    const struct view_entry *entry; /* the device's; NULL without one */
    int order;                      /* in which the figures were read */
};

struct fleet {
    const cJSON *criteria;
    int report_count, node_count, figure_count;
    struct view *reports;   /* oldest first */
    struct node *nodes;     /* by host */
    struct figure *figures; /* by conditions, then by node and device, then oldest first */
    cJSON *problems;        /* that are no one node's */
    cJSON *notes, *summaries;
    enum status worst_status; /* STATUS_WRONG or STATUS_FAULT if a test ended so */
};

/* `required` is a set of tests, or 0 for those that the reports set out to take. */
void fleet_read(struct fleet *fleet, const cJSON *const *reports, int count, const cJSON *criteria,
                unsigned required);
void fleet_free(struct fleet *fleet);

/* NULL if there is none. */
struct node *fleet_node(const struct fleet *fleet, const char *host);
/* By its UUID, or if that is "", by its rank. NULL if there is none, or no node. */
struct device *node_device(const struct node *node, const char *uuid, int rank);
/* How many devices it had when it was last seen, and what they are. */
int node_gpu_count(const struct node *node);
const char *node_model(const struct node *node);
/* They have the same model and number of GPUs. */
bool nodes_are_alike(const struct node *a, const struct node *b);
bool test_applies(enum test test, const struct node *node);
/* The tests that ran on the whole node, or on every one of its devices. */
unsigned node_completed_tests(const struct node *node);
