#include "shared/base/deliver.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum status delivery_start(struct delivery *delivery, const char *path)
{
    *delivery = (struct delivery){0};
    TRY(output_open(&delivery->output, *path ? path : "-"));
    delivery->out = open_memstream(&delivery->text, &delivery->length);
    return delivery->out ? STATUS_OK : FAIL(STATUS_ENVIRONMENT, "no memory for the output");
}

enum status delivery_finish(struct delivery *delivery)
{
    const bool written = !ferror(delivery->out), whole = fclose(delivery->out) == 0 && written;
    if (whole && delivery->length && delivery->text[delivery->length - 1] == '\n')
        delivery->text[delivery->length - 1] = '\0'; /* output_write ends the last line */
    enum status status = whole ? output_write(&delivery->output, delivery->text, true)
                               : FAIL(STATUS_ENVIRONMENT, "no memory for the output");
    free(delivery->text);
    return status;
}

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
