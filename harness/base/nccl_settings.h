/* The settings that NCCL takes from files, where the environment does not have them. */
#pragma once

/* Calls `take` for each, from NCCL_CONF_FILE or else ~/.nccl.conf, and then from /etc/nccl.conf. Of
 * several with one name, the first counts. */
void nccl_settings_walk(void (*take)(void *context, const char *name, const char *value),
                        void *context);
