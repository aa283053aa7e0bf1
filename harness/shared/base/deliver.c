#include "shared/base/deliver.h"

#include <errno.h>

static ssize_t pass_on(void *writing, const char *bytes, size_t length)
{
    output_append(writing, bytes, length);
    return (ssize_t)length; /* an error is kept for the finish */
}

enum status delivery_start(struct delivery *delivery, const char *path)
{
    *delivery = (struct delivery){.writing = {.output = &delivery->output}};
    TRY(output_open(&delivery->output, *path ? path : "-"));
    delivery->out =
        allocated(fopencookie(&delivery->writing, "w", (cookie_io_functions_t){.write = pass_on}));
    return STATUS_OK;
}

enum status delivery_finish(struct delivery *delivery)
{
    fclose(delivery->out);
    return output_end(&delivery->writing, true);
}

void delivery_cancel(struct delivery *delivery)
{
    delivery->writing.error = ECANCELED;
    delivery_finish(delivery);
}
