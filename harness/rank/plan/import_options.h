/* The options of import. Plain data, as all options are. */
#pragma once

struct import_options {
    char workload[32];
    char when[48];
};
