/* Lists of hosts as people and Slurm write them: "login1,gpu[01-04,09]". */
#pragma once

#include "shared/base/words.h"

/* Adds each host to `hosts`, which the caller frees, after a failure too. Commas, blanks and line
 * feeds separate them. */
enum status hostlist_expand(const char *text, struct words *hosts);
/* True if `given` is the host's name, or that name without its domain. */
bool host_is_called(const char *host, const char *given);
