/* The options of accept. Plain data, as all options are. */
#pragma once

struct accept_options {
    int none;
};
