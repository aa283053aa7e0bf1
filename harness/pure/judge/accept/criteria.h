/* What a site expects of its nodes: the file of --criteria. docs/verdicts.md describes it. */
#pragma once

#include "pure/report/tests.h"
#include "shared/base/causes.h"
#include "shared/base/names.h"

enum { CRITERIA_VERSION = 1 };

/* What the user says, beside the reports. All zeros is nothing. */
struct terms {
    const cJSON *criteria; /* they have passed criteria_check; NULL for the reports' own */
    unsigned required;     /* a set of tests, or 0 for those that the reports set out to take */
    const char *repaired;  /* the hosts of --repaired; NULL or "" for none */
};

/* A NULL tree is no criteria. One that has passed this check has only known keys, each with a value
 * of its type and range. The check also tidies the names in it. */
enum status criteria_check(const char *name, const cJSON *criteria);
/* The caller deletes *criteria, which a failure leaves NULL. */
enum status criteria_load(const char *path, cJSON **criteria);

/* Those that the report's own run applied; NULL if it had none, or they do not pass the check. */
const cJSON *criteria_of_report(const cJSON *report);

/* A key may hold one value or a list of those that are allowed. True also if it is absent. */
bool criteria_allow_text(const cJSON *allowed, const char *text);
bool criteria_allow_count(const cJSON *allowed, int count);
/* The one count, or the first of the list. */
int criteria_first_count(const cJSON *allowed);
/* "8", or "4 or 8". */
void criteria_describe(const cJSON *allowed, char *out, size_t size);

bool criteria_tolerate(const cJSON *criteria, enum cause cause);
/* The least shortfall that makes a figure an outlier: 0.1 is 10%. */
double criteria_outlier_margin(const cJSON *criteria);
/* `rule` is an item of "floors". */
enum test rule_test(const cJSON *rule);
