#include "shared/machine/confinement.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "shared/machine/pci.h"
#include "shared/machine/system.h"

static int count_with_error(const struct survey *survey, int error)
{
    int count = 0;
    for (int i = 0; i < survey->whole_count; i++)
        count += survey->gpus[i].error == error;
    return count;
}

/* access() fails as open() would, and does not wake the driver. */
static int count_refused_files(int error)
{
    glob_t files;
    int count = 0;
    if (!system_find("/dev/nvidia[0-9]*", &files))
        return 0;
    for (size_t i = 0; i < files.gl_pathc; i++)
        count += access(files.gl_pathv[i], R_OK | W_OK) != 0 && errno == error;
    globfree(&files);
    return count;
}

/* Mostly NVML does not even count what a cgroup denies. */
static int count_denied(const struct survey *survey)
{
    const int by_nvml = count_with_error(survey, NVML_OPERATING_SYSTEM);
    const int by_files = count_refused_files(EPERM);
    return by_files > by_nvml ? by_files : by_nvml;
}

const char *confinement_of(const struct discovery *discovery)
{
    if (system_in_container())
        return "container";
    if (count_denied(&discovery->survey))
        return "cgroup";
    if (count_with_error(&discovery->survey, NVML_NO_PERMISSION) || count_refused_files(EACCES))
        return "permissions";
    return discovery->list_name ? "visible-list" : NULL;
}

int confinement_count_installed(const struct discovery *discovery)
{
    const int working = count_with_error(&discovery->survey, 0);
    const int denied = count_denied(&discovery->survey);
    return denied || discovery->list.count < working ? working + denied : 0;
}

static bool is_like_a_working_gpu(const struct survey *survey, const char *address)
{
    for (int i = 0; i < survey->whole_count; i++)
        if (!survey->gpus[i].error && pci_are_alike(address, survey->gpus[i].gpu.pci))
            return true;
    return count_with_error(survey, 0) == 0;
}

int confinement_list_bus(const struct discovery *discovery, char addresses[GPUS_MAX][PCI_MAX])
{
    const int found = pci_list_gpus(addresses, GPUS_MAX);
    int count = 0;
    for (int i = 0; i < found && i < GPUS_MAX; i++)
        if (is_like_a_working_gpu(&discovery->survey, addresses[i]))
            memmove(addresses[count++], addresses[i], PCI_MAX);
    return count;
}
