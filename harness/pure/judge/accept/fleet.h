/* The nodes that a set of reports speaks of, with their devices and figures, and what has been
 * found against them. It points into the reports, any member of which may be of the wrong type. */
#pragma once

#include "pure/judge/accept/criteria.h"

struct device {
    const char *name, *uuid, *pci; /* on the CPU backend the last two are "" */
    int rank;                      /* in the latest report; -1 if it had none */
    const cJSON *facts;            /* its latest entry in a report's "nodes", or NULL */
    unsigned measured;             /* the tests that gave it a figure */
    int throttlings;
};

struct node {
    const char *host;
    bool on_gpu;
    int device_count;
    struct device *devices;
    const cJSON *facts;    /* its latest entry in a report's "nodes", or NULL */
    const cJSON *software; /* of the latest report in which it had rank 0, or NULL */
    bool reported;         /* some report holds its results, and does not merely name it */
    bool finished;         /* one of those is of a run that came to its end */
    unsigned required, measured;
    double largest[TEST_COUNT];      /* size */
    double fastest[TEST_COUNT];      /* figure, or 0 */
    int paired;                      /* the most of its devices that worked in one pair */
    const char *skipped[TEST_COUNT]; /* why, if a report says */
    cJSON *problems;
};

/* Figures of one kind can be compared. */
struct kind {
    enum test test;
    const char *model, *dtype;
    double size, depth; /* bytes and a product's k; in training, parameters and micro-batch */
    int gpus;           /* that worked together; where each works alone, those of the node */
    int sharers;        /* on the CPU backend, the threads that worked on the node at once */
};

struct figure {
    struct kind kind;
    struct node *node;          /* NULL for the whole cluster */
    struct device *device;      /* NULL for a whole node */
    const struct node *partner; /* in a pair */
    double value;
    bool steady;  /* its samples show that several rounds each came out like this */
    bool largest; /* its node took the test at no larger size */
    const cJSON *report, *result, *lane; /* the last is its entry in per_rank, or NULL */
    int order;
};

struct fleet {
    const cJSON *criteria;
    int report_count, node_count, figure_count;
    const cJSON **reports;  /* oldest first */
    struct node *nodes;     /* by host */
    struct figure *figures; /* by kind, then by node and device, then oldest first */
    cJSON *problems;        /* that are no one node's */
    cJSON *notes, *summaries;
    enum status gravest; /* STATUS_WRONG or STATUS_FAULT if a test ended so */
};

/* `required` is a set of tests, or 0 for those that the reports set out to take. */
void fleet_read(struct fleet *fleet, const cJSON *const *reports, int count, const cJSON *criteria,
                unsigned required);
void fleet_free(struct fleet *fleet);

/* NULL if there is none. A lane is an entry of per_rank or blamed. */
struct node *fleet_node(const struct fleet *fleet, const char *host);
struct device *node_device(const struct node *node, const cJSON *lane);
/* How many devices it had when it was last seen, and what they are. */
int node_width(const struct node *node);
const char *node_model(const struct node *node);
bool nodes_are_alike(const struct node *a, const struct node *b);
bool test_applies(enum test test, const struct node *node);

/* The part of fleet_read that takes a result's figures, and the one that sorts them. */
void fleet_add_figures(struct fleet *fleet, const cJSON *report, const cJSON *result);
void fleet_sort_figures(struct fleet *fleet);
int kind_compare(const struct kind *a, const struct kind *b);

enum grade { GRADE_WARNING, GRADE_UNTESTED, GRADE_FAIL };

struct problem {
    enum grade grade;
    enum test test;
    const char *cause;           /* a fixed name, for scripts */
    const struct device *device; /* or NULL */
    const char *unit;            /* NULL if it has no figures */
    double value, expected;
};

/* A NULL node is the cluster. The same thing is kept once, and what the criteria tolerate becomes a
 * warning. */
void fleet_problem(struct fleet *fleet, struct node *node, struct problem problem,
                   const char *format, ...) __attribute__((format(printf, 4, 5)));
void fleet_note(struct fleet *fleet, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool problems_have(const cJSON *problems, enum grade grade);
