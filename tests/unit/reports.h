/* Reports for tests: those of the first release, and made-up ones. */
#pragma once

#include <libgen.h>
#include <limits.h>

#include "check.h"
#include "pure/report/saved.h"

/* `name` is below tests/data/release-4b29bf0. The caller deletes the report. */
static inline cJSON *load_released(const char *name)
{
    char here[] = __FILE__, path[PATH_MAX];
    cJSON *report = NULL;
    TEXT_SET(path, "%s/../data/release-4b29bf0/%s", dirname(here), name);
    assert_ok(report_load(path, &report));
    return report;
}

/* JSON with ' for ", which is easier to read in C. The caller deletes the tree. */
static inline cJSON *parse_quoted(const char *text)
{
    char *copy = duplicate(text);
    cJSON *tree = NULL;
    for (char *quote = copy; (quote = strchr(quote, '\''));)
        *quote = '"';
    assert_ok(json_parse("test", copy, &tree));
    free(copy);
    return tree;
}
