/* A helper ends all that its copy has started. If the helper itself is killed, those processes
 * become the rank's children, and the rank has to end them. */
#pragma once

/* Call it before a run's helpers start. */
void orphans_adopt(void);
/* Call it once they have ended, if one did not end by itself. `mps_pipes` is NULL without MPS. */
void orphans_end(const char *mps_pipes);
void orphans_stop_adopting(void);
