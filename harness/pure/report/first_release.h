/* The first release put a failure's cause, code and place only into messages. This is the one
 * reader of those messages. */
#pragma once

#include "shared/base/json.h"

/* Adds what a report lacks of: a failed result's "cause", "library", "code" and "what", and those
 * of its blamed ranks; "error_details"; and the "pci", "library" and "code" of doctor's findings.
 * Where the members are there, no message is read. The report has passed report_check. */
void first_release_add_members(cJSON *report);
