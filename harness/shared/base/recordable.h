/* Which environment variables may go into a report. None of them could hold a secret. */
#pragma once

#include <stdbool.h>

bool variable_is_recordable(const char *name);
