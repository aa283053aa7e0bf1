/* The settings that NCCL takes from files, where the environment does not have them. */
#pragma once

/* Calls `take` for each, from NCCL_CONF_FILE or else ~/.nccl.conf, and then from /etc/nccl.conf. Of
 * several with one name, the first counts. `version` is as ncclGetVersion gives it. */
void nccl_settings_walk(int version,
                        void (*take)(void *context, const char *name, const char *value),
                        void *context);
