/* The lane's side of the link. */
#pragma once

#include "shared/protocol/link.h"

/* Carries out orders until the link closes. */
void lane_serve(int link);
/* While it carries out an order: asks its rank for something, and waits for the answer. */
enum status lane_request(int link, const struct reply *question, int attached_fd,
                         struct order *answer);
