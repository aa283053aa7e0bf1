#include "rank/launch/provenance.h"

#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "shared/base/files.h"
#include "shared/base/nccl_settings.h"
#include "shared/base/recordable.h"
#include "shared/base/text.h"

static void add_setting(void *out, const char *name, const char *value)
{
    char *key = duplicate(name), *text = duplicate(value);
    text_make_utf8(key);
    text_make_utf8(text);
    if (variable_is_recordable(key) && !json_member(out, key))
        cJSON_AddStringToObject(out, key, text);
    free(key);
    free(text);
}

/* The environment, and what NCCL's configuration files add to it. */
static void add_environment(cJSON *out, int nccl_version)
{
    for (char **entry = environ; *entry; entry++) {
        char *name = duplicate(*entry), *value = strchr(name, '=');
        if (value) {
            *value++ = '\0';
            add_setting(out, name, value);
        }
        free(name);
    }
    nccl_settings_walk(nccl_version, add_setting, out);
}

static void add_library(cJSON *software, const char *name, const char *version, const char *path)
{
    cJSON *entry = json_add_object(software, name);
    json_add_text(entry, "version", version);
    json_add_text(entry, "path", path);
}

static void add_software(cJSON *software, const struct discovery *discovery)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING], path[PATH_MAX];
    int length = 0;
    program_own_path(NULL, path, sizeof path);
    add_library(software, "gpubench", GPUBENCH_VERSION, path);

    Dl_info info = {0};
    MPI_Get_library_version(version, &length);
    version[strcspn(version, ",\n")] = '\0';
    dladdr(dlsym(RTLD_DEFAULT, "PMPI_Init"), &info);
    add_library(software, "mpi", version, info.dli_fname);
    if (!discovery)
        return;
    if (discovery->backend == BACKEND_CUDA)
        add_library(software, "driver", discovery->survey.driver_version, NULL);
    for (int i = 0; i < discovery->probe.library_count; i++) {
        const struct library *library = &discovery->probe.libraries[i];
        add_library(software, library->name, library->version, library->path);
    }
}

static void add_host(cJSON *host)
{
    char text[4096];
    struct utsname system;
    uname(&system);
    file_read_short(text, sizeof text, "/proc/cpuinfo");
    char *model = strstr(text, "model name");
    model = model ? strchr(model, ':') : NULL;
    if (model)
        model[strcspn(model, "\n")] = '\0';
    json_add_text(host, "cpu", model ? text_trim(model + 1) : system.machine);
    json_add_count(host, "cpus", sysconf(_SC_NPROCESSORS_ONLN));
    json_add_count(host, "memory_bytes", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    json_add_text(host, "kernel", system.release);
}

cJSON *report_run(char **argv, cJSON *options, const struct discovery *discovery)
{
    char when[32];
    struct tm parts;
    strftime(when, sizeof when, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&(time_t){time(NULL)}, &parts));

    cJSON *run = cJSON_CreateObject();
    json_add_text(run, "when", when);
    for (cJSON *command = cJSON_AddArrayToObject(run, "command"); *argv; argv++)
        json_add_text(command, NULL, *argv);
    cJSON_AddItemToObject(run, "options", options);
    add_software(json_add_object(run, "software"), discovery);
    add_host(json_add_object(run, "first_host"));
    add_environment(json_add_object(run, "environment"),
                    discovery ? discovery->probe.nccl_version : 0);
    return run;
}
