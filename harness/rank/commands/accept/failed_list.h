/* The file of --failed-nodes: the nodes that failed, one to a line, by Slurm's name if they have
 * one. */
#pragma once

#include "shared/base/json.h"

enum status failed_list_write(const char *path, const cJSON *acceptance);
