/* The one check of all the files that a command reads and writes, made before any work. */
#pragma once

#include "rank/options/arguments.h"

/* STATUS_USAGE if an output would replace an input or another output, however the two are spelt;
 * then STATUS_ENVIRONMENT if an output cannot be written. It changes no file. */
enum status paths_check(const struct arguments *arguments);
/* Only the check for overlaps. Other nodes make it, as each has its own file in --node-reports. */
enum status paths_check_overlap(const struct arguments *arguments);

/* FOLDER/HOST.json for this node; false if that is too long. */
bool node_report_path(const char *folder, char path[PATH_MAX]);
