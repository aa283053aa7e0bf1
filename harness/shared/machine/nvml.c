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

bool nvml_field_value(const struct nvml_field *field, unsigned long long *value)
{
    enum { UNSIGNED = 1, UNSIGNED_LONG_LONG = 3 };
    *value = field->type == UNSIGNED ? field->value.narrow : field->value.wide;
    return !field->code && field->type >= UNSIGNED && field->type <= UNSIGNED_LONG_LONG;
}
