#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>

#include "lane/backend/backend.h"
#include "shared/base/text.h"

void probe_add_library(struct probe *probe, const char *name, const char *version,
                       const char *symbol)
{
    struct library *library = &probe->libraries[probe->library_count++];
    TEXT_SET(library->name, "%s", name);
    TEXT_SET(library->version, "%s", version);
    Dl_info info;
    char path[PATH_MAX];
    void *address = dlsym(RTLD_DEFAULT, symbol);
    if (address && dladdr(address, &info) && realpath(info.dli_fname, path))
        TEXT_SET(library->path, "%s", path);
}
