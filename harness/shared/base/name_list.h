/* Lists the first few of many names: "a, b, c and 12 more". */
#pragma once

#include <stddef.h>

/* Start with the first three members set. It appends to `out`, and truncates. */
struct name_list {
    char *out;
    size_t size;
    int most; /* names to show */
    int count;
};
#define NAME_LIST(array, shown)                                                                    \
    ((struct name_list){.out = (array), .size = sizeof(array), .most = (shown)})

void name_list_add(struct name_list *list, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Says how many were left out. Gives the number of names, shown or not. */
int name_list_end(const struct name_list *list);
