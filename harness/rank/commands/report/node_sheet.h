/* gpubench report --node HOST. */
#pragma once

#include "rank/options/arguments.h"

/* Writes the sheet from the `count` files and folders that the arguments name. */
enum status node_sheet_files(const struct arguments *arguments, int count);
