/* Serial numbers and the like, by which a vendor finds a part. Any of them may be unreadable. */
#pragma once

#include "shared/base/json.h"
#include "shared/machine/survey.h"

/* Adds the text, or null if it is what firmware gives where nobody filled it in. */
void identity_add(cJSON *parent, const char *key, const char *text);
/* The same for the text of a file in the folder. */
void identity_add_file(cJSON *parent, const char *key, const char *folder, const char *file);

/* Adds this node's product, product_serial, chassis_serial and chassis_serial_source. */
void identity_add_chassis(cJSON *node, const struct survey *survey);
