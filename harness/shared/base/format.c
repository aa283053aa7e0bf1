#include "shared/base/format.h"

#include <string.h>

#include "shared/base/status.h"

const char *const format_names[] = {"text",  "markdown",   "html", "csv",
                                    "junit", "prometheus", "json", NULL};

enum format format_of_path(const char *path, enum format otherwise)
{
    static const char *const endings[] = {
        [FORMAT_TEXT] = ".txt", [FORMAT_MARKDOWN] = ".md", [FORMAT_HTML] = ".html",
        [FORMAT_CSV] = ".csv",  [FORMAT_JUNIT] = ".xml",   [FORMAT_PROMETHEUS] = ".prom",
        [FORMAT_JSON] = ".json"};
    const char *ending = strrchr(path, '.');
    for (int format = 0; ending && format < COUNT_OF(endings); format++)
        if (strcasecmp(ending, endings[format]) == 0)
            return (enum format)format;
    return otherwise;
}
