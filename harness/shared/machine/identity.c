#include "shared/machine/identity.h"

#include <string.h>

#include "shared/base/files.h"
#include "shared/base/text.h"

enum { IDENTITY_MAX = 128 };

/* Letter case varies. */
static const char *const placeholders[] = {"To Be Filled By O.E.M.",
                                           "Default string",
                                           "Not Specified",
                                           "Not Applicable",
                                           "Not Available",
                                           "Unknown",
                                           "None",
                                           "N/A",
                                           "NA",
                                           "Empty",
                                           "OEM",
                                           "O.E.M.",
                                           "System manufacturer",
                                           "System Product Name",
                                           "System Serial Number",
                                           "Chassis Serial Number"};

static bool is_placeholder(const char *text)
{
    /* Zeros, as in "0.0.0.0" and "0000:0000:0000:0000", or the digits in their order. */
    static const char digits[] = "01234567890123456789";
    if (!text[strspn(text, "0.:- ")] || !text[strspn(text, "xX")] ||
        (strlen(text) >= 8 && (text_starts(digits, text) || text_starts(digits + 1, text))))
        return true;
    for (int i = 0; i < COUNT_OF(placeholders); i++)
        if (strcasecmp(text, placeholders[i]) == 0)
            return true;
    return false;
}

char *identity_tidy(char *text)
{
    const char *trimmed = text_trim(text);
    memmove(text, trimmed, strlen(trimmed) + 1);
    bool is_text = true;
    for (const char *at = text; *at; at++)
        is_text &= *at >= ' ' && *at <= '~';
    if (!is_text || is_placeholder(text))
        text[0] = '\0';
    return text;
}

void identity_add_file(cJSON *parent, const char *key, const char *folder, const char *file)
{
    char text[IDENTITY_MAX];
    file_read_short(text, sizeof text, "%s/%s", folder, file);
    json_add_text(parent, key, identity_tidy(text));
}

static const char *read_dmi(const char *file, char room[IDENTITY_MAX])
{
    file_read_short(room, IDENTITY_MAX, "%s/sys/class/dmi/id/%s", system_root(), file);
    return identity_tidy(room);
}

static void add_product(cJSON *node)
{
    char vendor[IDENTITY_MAX], name[IDENTITY_MAX], product[2 * IDENTITY_MAX];
    TEXT_SET(product, "%s %s", read_dmi("sys_vendor", vendor), read_dmi("product_name", name));
    json_add_text(node, "product", text_trim(product));
}

/* Only root may read DMI's serials. NVML's comes last, since in an NVL72 it is the whole rack's. */
void identity_add_chassis(cJSON *node, const struct survey *survey)
{
    char chassis[IDENTITY_MAX], product[IDENTITY_MAX];
    const char *const product_serial = read_dmi("product_serial", product);
    const char *const serials[] = {read_dmi("chassis_serial", chassis), product_serial,
                                   survey->chassis_serial, ""};
    const char *const sources[] = {"dmi-chassis", "dmi-product", "nvml", ""};
    int first = 0;
    while (!*serials[first] && *sources[first])
        first++;
    add_product(node);
    json_add_text(node, "product_serial", product_serial);
    json_add_text(node, "chassis_serial", serials[first]);
    json_add_text(node, "chassis_serial_source", sources[first]);
    if (survey->chassis_serial[0])
        json_add_count(node, "chassis_slot", survey->chassis_slot);
}
