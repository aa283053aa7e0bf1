/* What a lane asks of its rank in the middle of an order. */
#pragma once

#include "shared/protocol/link.h"

/* Waits for the answer. `attached_fd` may be -1. */
enum status lane_request(int link, const struct reply *question, int attached_fd,
                         struct order *answer);
