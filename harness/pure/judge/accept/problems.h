/* What has been found against a node or the cluster, and how much it counts. */
#pragma once

#include "pure/judge/accept/fleet.h"
#include "shared/base/failure.h"

enum grade { GRADE_WARNING, GRADE_UNTESTED, GRADE_FAIL };

struct problem {
    enum grade grade; /* fleet_problem may lower it */
    enum test test;
    enum cause cause;
    const char *unknown_cause; /* with CAUSE_NONE: the name that a later release gave it */
    /* What the report says lay behind it, if anything. That decides whose fault the problem is. */
    struct failure root;
    const char *unknown_root; /* likewise, if root.cause is CAUSE_NONE; or NULL */
    const char *next_step;    /* the one that the node itself worked out, or NULL for the table's */
    const struct device *device; /* or NULL */
    const char *unit;            /* NULL if it has no figures */
    double value, expected;
};

/* False if draining the node would cure nothing. An unknown cause may well be the node's fault. */
bool may_be_nodes_fault(enum cause cause);

/* Adds a problem, unless the same one is there. A NULL node is the cluster. A problem that is not
 * the node's fault is at most GRADE_UNTESTED, and one that the criteria tolerate is a warning. */
void fleet_problem(struct fleet *fleet, struct node *node, struct problem problem,
                   const char *format, ...) __attribute__((format(printf, 4, 5)));
bool problems_have(const cJSON *problems, enum grade grade);
bool device_is_untested(const struct node *node, const struct device *device);

/* Adds a remark on the whole verdict, unless the same one is there. */
void fleet_note(struct fleet *fleet, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* For the exit status: STATUS_WRONG outranks STATUS_FAULT, and STATUS_OK changes nothing. */
void fleet_raise_status(struct fleet *fleet, enum status status);
