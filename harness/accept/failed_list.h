/* The file of --failed-nodes: the hosts that failed, one to a line. */
#pragma once

#include "base/json.h"

enum status failed_list_write(const char *path, const cJSON *acceptance);
/* Nodes are drained from this list, so an earlier run's must not outlive a run that ends without a
 * verdict. A file that holds JSON is left: it may be an input that was named by mistake. */
void failed_list_forget(const char *path);
