#include "base/nccl_settings.h"

#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/text.h"

void nccl_settings_walk(void (*take)(void *context, const char *name, const char *value),
                        void *context)
{
    char paths[2][PATH_MAX] = {""}, line[2048];
    const char *named = getenv("NCCL_CONF_FILE");
    const struct passwd *user = getpwuid(getuid()); /* NCCL does not go by HOME */
    if (named && *named)
        TEXT_SET(paths[0], "%s", named);
    else if (user)
        TEXT_SET(paths[0], "%s%s/.nccl.conf", system_root(), user->pw_dir);
    TEXT_SET(paths[1], "%s/etc/nccl.conf", system_root());
    for (int i = 0; i < COUNT_OF(paths); i++) {
        FILE *file = fopen(paths[i], "re");
        if (!file)
            continue;
        while (fgets(line, sizeof line, file)) {
            line[strcspn(line, "\n")] = '\0';
            char *value = strchr(line, '=');
            if (!value || !text_starts(line, "NCCL_"))
                continue;
            *value++ = '\0';
            take(context, line, value);
        }
        fclose(file);
    }
}
