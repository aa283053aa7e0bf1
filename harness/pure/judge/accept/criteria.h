/* What a site expects of its nodes: the file of --criteria. docs/acceptance.md describes it. */
#pragma once

#include "pure/report/tests.h"
#include "shared/base/names.h"

enum { CRITERIA_VERSION = 1 };
#define DEFAULT_OUTLIER_PERCENT 10.0

/* The causes that "tolerate" may name. */
extern const char *const tolerable_causes[];

/* A NULL tree is no criteria. One that has passed this check has only known keys, each with a value
 * of its type and range. */
enum status criteria_check(const char *name, const cJSON *criteria);
/* The caller deletes *criteria, which a failure leaves NULL. */
enum status criteria_load(const char *path, cJSON **criteria);

/* A key may hold one value or a list of those that are allowed. True also if it is absent. */
bool criteria_allow_text(const cJSON *allowed, const char *text);
bool criteria_allow_count(const cJSON *allowed, int count);
/* "8", or "4 or 8". */
void criteria_describe(const cJSON *allowed, char *out, size_t size);
bool criteria_tolerate(const cJSON *criteria, const char *cause);
