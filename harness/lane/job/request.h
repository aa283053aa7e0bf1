/* What a lane says to its rank in the middle of an order. All fail with STATUS_PEER if the link has
 * closed. */
#pragma once

#include "shared/protocol/link.h"

/* Asks, and waits for the answer. `attached_fd` may be -1. */
enum status lane_request(int link, const struct reply *question, int attached_fd,
                         struct order *answer);
/* The two halves of that, for a lane that works in between. Only one request may be open. */
enum status lane_send(int link, const struct reply *message, int attached_fd);
enum status lane_await(int link, struct order *answer);
/* Shows that the lane is alive. With `arrived`, it is about to wait for the others in NCCL, and so
 * is not to blame if that never ends. */
enum status lane_say_alive(int link, bool arrived);
