/* What a backend hands to its lane, and the lane passes on to its rank. */
#pragma once

/* An ncclUniqueId. */
struct comm_id {
    char bytes[128];
};

enum mps_state { MPS_UNKNOWN, MPS_DETACHED, MPS_ATTACHED };
