/* The options of train. Plain data, as all options are. */
#pragma once

struct train_options {
    int none;
};
