#include "shared/machine/libraries.h"

#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "shared/base/status.h"
#include "shared/base/text.h"

void library_path_start(char *path, size_t size)
{
    const char *nccl = getenv("NCCL_HOME"), *own = getenv("LD_LIBRARY_PATH");
    path[0] = '\0';
    if (nccl && *nccl)
        text_format(path, size, "%s/lib:%s/lib64", nccl, nccl);
    if (own && *own)
        text_append(path, size, "%s%s", path[0] ? ":" : "", own);
}

bool library_missing(const char *complaint, char *name, size_t size)
{
    static const char lead[] = "error while loading shared libraries: ";
    const char *start = strstr(complaint, lead);
    if (!start)
        return false;
    start += strlen(lead);
    return text_format(name, size, "%.*s", (int)strcspn(start, ":"), start);
}

static bool extend_from(const char *prefix, const char *name, char *path, size_t size)
{
    static const char *const places[] = {"lib64", "lib", "lib/python3*/*-packages/nvidia/*/lib"};
    bool added = false;
    for (int i = 0; prefix && *prefix && !added && i < COUNT_OF(places); i++) {
        char pattern[PATH_MAX];
        glob_t found;
        TEXT_SET(pattern, "%s/%s/%s", prefix, places[i], name);
        if (glob(pattern, 0, NULL, &found) != 0)
            continue;
        char *directory = found.gl_pathv[0];
        directory[strlen(directory) - strlen(name) - 1] = '\0';
        added = !strstr(path, directory) &&
                text_append(path, size, "%s%s", path[0] ? ":" : "", directory);
        globfree(&found);
    }
    return added;
}

bool library_path_extend(const char *name, char *path, size_t size)
{
    static const char *const variables[] = {"CUDA_HOME", "CUDA_PATH", "VIRTUAL_ENV",
                                            "CONDA_PREFIX"};
    for (int i = 0; i < COUNT_OF(variables); i++)
        if (extend_from(getenv(variables[i]), name, path, size))
            return true;

    char prefix[PATH_MAX];
    const char *programs = getenv("PATH");
    while (programs && *programs) {
        size_t length = strcspn(programs, ":");
        TEXT_SET(prefix, "%.*s/..", (int)length, programs);
        if (programs[0] == '/' && extend_from(prefix, name, path, size))
            return true;
        programs += length + (programs[length] == ':');
    }
    const char *home = getenv("HOME");
    TEXT_SET(prefix, "%s/.local", home ? home : "");
    return extend_from(prefix, name, path, size) ||
           extend_from("/usr/local/cuda", name, path, size);
}

void library_describe_precision(char *out, size_t size)
{
    static const struct {
        const char *name;
        const char *if_zero, *otherwise; /* NULL where it changes nothing */
    } variables[] = {
        {.name = "NVIDIA_TF32_OVERRIDE",
         .if_zero = "tf32 products run as f32, without the tensor cores",
         .otherwise =
             "f32 products may run as tf32, which is faster and can fail their validation"},
        {.name = "CUBLAS_EMULATE_SINGLE_PRECISION",
         .if_zero = NULL,
         .otherwise =
             "f32 products may be emulated on the tensor cores, and can exceed the f32 peak"},
        {.name = "CUBLAS_EMULATE_DOUBLE_PRECISION",
         .if_zero = NULL,
         .otherwise = "f64 products may be emulated on the tensor cores, and then do not measure "
                      "the f64 units"},
    };
    out[0] = '\0';
    for (int i = 0; i < COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i].name);
        if (!value || !*value)
            continue;
        const bool zero = strcmp(value, "0") == 0;
        const char *effect = zero ? variables[i].if_zero : variables[i].otherwise;
        if (effect)
            text_append(out, size, "%s is %s, so %s\n", variables[i].name, zero ? "0" : "set",
                        effect);
    }
}
