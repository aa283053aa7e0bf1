#include "shared/machine/ports.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/files.h"
#include "shared/base/names.h"
#include "shared/base/text.h"
#include "shared/machine/system.h"
#include "shared/machine/watch.h"

static void add_port(cJSON *ports, const char *path)
{
    const char *number = strrchr(path, '/') + 1, *end = number - strlen("/ports/");
    const char *device = (const char *)memrchr(path, '/', (size_t)(end - path)) + 1;
    char text[128];
    cJSON *port = json_add_object(ports, NULL);
    TEXT_SET(text, "%.*s:%s", (int)(end - device), device, number);
    json_add_text(port, "name", text);
    file_read_short(text, sizeof text, "%s/state", path); /* "4: ACTIVE" */
    json_add_text(port, "state", strchr(text, ' ') ? strchr(text, ' ') + 1 : "UNKNOWN");
    file_read_short(text, sizeof text, "%s/link_layer", path);
    json_add_text(port, "link_layer", text);
    file_read_short(text, sizeof text, "%s/rate", path); /* "400 Gb/sec (4X NDR)" */
    json_add_count(port, "gigabits", strtol(text, NULL, 10));
    cJSON *counters = json_add_object(port, "counters");
    for (const char *const *name = counter_names + GPU_COUNTERS; *name; name++)
        if (file_read_short(text, sizeof text, "%s/counters/%s", path, *name) &&
            strspn(text, "0123456789") > 0)
            json_add_count(counters, *name, strtoll(text, NULL, 10));
}

cJSON *ports_read(void)
{
    cJSON *ports = cJSON_CreateArray();
    glob_t found;
    if (!system_find("/sys/class/infiniband/*/ports/*", &found))
        return ports;
    for (size_t i = 0; i < found.gl_pathc; i++)
        add_port(ports, found.gl_pathv[i]);
    globfree(&found);
    return ports;
}

cJSON *ports_since(const cJSON *before)
{
    cJSON *present = ports_read(), *ports = cJSON_Duplicate(before, true), *port = NULL;
    cJSON_ArrayForEach (port, ports) {
        const cJSON *now = NULL;
        cJSON *counter = NULL;
        cJSON_ArrayForEach (now, present)
            if (json_is(now, "name", json_text(port, "name")))
                break;
        cJSON_AddBoolToObject(port, "was_active", json_is(port, "state", "ACTIVE"));
        cJSON_DeleteItemFromObject(port, "state");
        json_add_text(port, "state", now ? json_text(now, "state") : "GONE");
        if (json_is(now, "state", "ACTIVE"))
            cJSON_SetNumberHelper(json_member(port, "gigabits"), json_number(now, "gigabits"));
        cJSON_ArrayForEach (counter, json_member(port, "counters"))
            cJSON_SetNumberHelper(
                counter, fmax(0, json_number(json_member(now, "counters"), counter->string) -
                                     counter->valuedouble));
    }
    cJSON_Delete(present);
    return ports;
}
