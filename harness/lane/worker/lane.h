/* The lane's side of the link. */
#pragma once

#include "shared/protocol/link.h"

/* Carries out orders until the link closes. */
void lane_serve(int link);
