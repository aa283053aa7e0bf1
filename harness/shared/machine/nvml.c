#include "shared/machine/nvml.h"

#include <dlfcn.h>

#include "shared/machine/survey.h"

struct nvml nvml;

int nvml_open(void)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    if (!library)
        return NVML_LIBRARY_NOT_FOUND;
#define X(name, parameters) *(void **)&nvml.name = dlsym(library, "nvml" #name);
    NVML_FUNCTIONS(X)
#undef X
    return nvml.Init_v2 ? nvml.Init_v2() : NVML_NOT_FOUND;
}
