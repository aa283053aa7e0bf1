#include "shared/base/deliver.h"

#include <stdlib.h>
#include <string.h>

enum status delivery_start(struct delivery *delivery, const char *path)
{
    *delivery = (struct delivery){0};
    TRY(output_open(&delivery->output, *path ? path : "-"));
    delivery->out = open_memstream(&delivery->text, &delivery->length);
    return delivery->out ? STATUS_OK : FAIL(STATUS_ENVIRONMENT, "no memory for the output");
}

enum status delivery_finish(struct delivery *delivery)
{
    const bool written = !ferror(delivery->out);
    const bool whole = fclose(delivery->out) == 0 && written;
    if (whole && delivery->length && delivery->text[delivery->length - 1] == '\n')
        delivery->text[delivery->length - 1] = '\0'; /* output_write ends the last line */
    enum status status = whole ? output_write(&delivery->output, delivery->text, true)
                               : FAIL(STATUS_ENVIRONMENT, "no memory for the output");
    free(delivery->text);
    return status;
}
