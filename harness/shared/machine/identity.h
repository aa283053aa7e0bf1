/* Serial numbers and the like, by which a vendor finds a part. Any of them may be unreadable. */
#pragma once

#include "shared/base/json.h"
#include "shared/machine/survey.h"

/* Trims the text. Empties it if it is what firmware gives where nobody filled it in, or is no text,
 * as in blank flash. */
char *identity_tidy(char *text);
/* Adds the tidied text of a file in the folder, or null. */
void identity_add_file(cJSON *parent, const char *key, const char *folder, const char *file);

/* Adds this node's product, product_serial, chassis_serial and chassis_serial_source. */
void identity_add_chassis(cJSON *node, const struct survey *survey);
