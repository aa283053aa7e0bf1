/* Lists written in place, for the files that make plans. */
#pragma once

#include "rank/plan/options.h"

#define LIST(...)                                                                                  \
    ((struct int_list){(int)(sizeof((int[]){__VA_ARGS__}) / sizeof(int)), {__VA_ARGS__}})
#define ALL_MODES LIST(MODE_MULTI, MODE_SINGLE, MODE_MPS)
