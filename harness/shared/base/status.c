#include "shared/base/status.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shared/base/failure.h"

static _Thread_local char message[FAILURE_TEXT_MAX];
static _Thread_local struct failure attached;

void failure_set(const char *format, ...)
{
    char fresh[sizeof message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh, sizeof fresh, format, arguments);
    va_end(arguments);
    memcpy(message, fresh, sizeof message);
    attached = (struct failure){0};
}

void failure_prefix(const char *format, ...)
{
    const struct failure kept = attached;
    char prefix[sizeof message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(prefix, sizeof prefix, format, arguments);
    va_end(arguments);
    failure_set("%s: %s", prefix, message);
    attached = kept;
}

void failure_attach(struct failure failure)
{
    attached = failure;
}

struct failure failure_attached(void)
{
    return attached;
}

const char *failure_text(void)
{
    return message;
}

void *allocated(void *memory)
{
    if (!memory) {
        fputs("gpubench: out of memory\n", stderr);
        _exit(STATUS_ENVIRONMENT);
    }
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return allocated(calloc(count ? count : 1, size));
}

void *reallocate(void *memory, size_t count, size_t size)
{
    return allocated(reallocarray(memory, count ? count : 1, size));
}

void *grow_array(void *array, int count, size_t size)
{
    const bool full = (count & (count - 1)) == 0; /* it doubles at each power of two */
    return full ? reallocate(array, 2 * (size_t)count, size) : array;
}

char *duplicate(const char *text)
{
    return allocated(strdup(text));
}
