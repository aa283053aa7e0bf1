#include "shared/base/name_list.h"

#include <stdarg.h>
#include <stdio.h>

#include "shared/base/text.h"

void name_list_add(struct name_list *list, const char *format, ...)
{
    if (++list->count > list->most)
        return;
    char name[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    text_append(list->out, list->size, "%s%s", list->count > 1 ? ", " : "", name);
}

int name_list_end(const struct name_list *list)
{
    if (list->count > list->most)
        text_append(list->out, list->size, " and %d more", list->count - list->most);
    return list->count;
}
