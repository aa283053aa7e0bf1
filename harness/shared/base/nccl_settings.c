#include "shared/base/nccl_settings.h"

#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shared/base/files.h"
#include "shared/base/text.h"

enum { FIRST_VERSION_WITH_HOME = 23003 };

/* NULL if NCCL finds none. */
static const char *home_directory(int version)
{
    if (version >= FIRST_VERSION_WITH_HOME)
        return getenv("HOME");
    const struct passwd *user = getpwuid(getuid());
    return user ? user->pw_dir : NULL;
}

void nccl_settings_walk(int version,
                        void (*take)(void *context, const char *name, const char *value),
                        void *context)
{
    char paths[2][PATH_MAX] = {""}, line[2048];
    const char *named = getenv("NCCL_CONF_FILE");
    const char *home = home_directory(version);
    if (named && *named)
        TEXT_SET(paths[0], "%s", named);
    else if (home)
        TEXT_SET(paths[0], "%s%s/.nccl.conf", system_root(), home);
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
