/* The options of compare, report and run --baseline. Plain data, as all options are. */
#pragma once

struct compare_options {
    int none;
};
