/* The file nests <pci busid="..."> elements inside <cpu> ones. A device's path is the numbers of
 * the elements around it, outermost first, as in "1/4/". */
#include "rank/placement/nccl_topology.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "shared/base/files.h"
#include "shared/base/log.h"
#include "shared/base/nccl_settings.h"
#include "shared/base/text.h"
#include "shared/base/units.h"

#define VARIABLE "NCCL_TOPO_FILE"
#define DEFAULT_FILE "/var/run/nvidia-topologyd/virtualTopology.xml"
#define PATH_INFO "NcclTopologyPath"
#define FILE_LIMIT_BYTES (16 * MIB)

static void take_first(void *file, const char *name, const char *value)
{
    if (!*(char *)file && strcmp(name, VARIABLE) == 0)
        text_format(file, PATH_MAX, "%s", value);
}

static bool find_file(bool is_live, char file[PATH_MAX])
{
    text_format(file, PATH_MAX, "%s", getenv(VARIABLE) ? getenv(VARIABLE) : "");
    if (is_live)
        nccl_settings_walk(0, take_first, file);
    if (*file)
        return true;
    if (!is_live)
        return false;
    text_format(file, PATH_MAX, "%s" DEFAULT_FILE, system_root());
    return access(file, F_OK) == 0;
}

static bool is_cpu_or_pci(const char *tag)
{
    return (text_starts(tag, "cpu") || text_starts(tag, "pci")) && strchr(" \t\n/>", tag[3]);
}

/* The next tag outside a comment, without its angle brackets; NULL at the end. */
static char *next_tag(char **rest)
{
    for (char *start; (start = strchr(*rest, '<'));) {
        const bool comment = text_starts(start, "<!--");
        char *end = strstr(start, comment ? "-->" : ">");
        if (!end)
            break;
        *rest = end + 1;
        if (!comment) {
            *end = '\0';
            return start + 1;
        }
    }
    return NULL;
}

static hwloc_obj_t device_of(hwloc_topology_t topology, const char *tag)
{
    static const char lead[] = "busid=\"";
    const char *address = strstr(tag, lead);
    return address ? hwloc_get_pcidev_by_busidstring(topology, address + strlen(lead)) : NULL;
}

/* Returns how many of the file's devices this machine has. */
static int note_paths(hwloc_topology_t topology, char *xml)
{
    char path[256] = "";
    int elements = 0, found = 0;
    for (const char *tag; (tag = next_tag(&xml));) {
        if (tag[0] == '/' && is_cpu_or_pci(tag + 1) && path[0]) {
            char *last = memrchr(path, '/', strlen(path) - 1);
            *(last ? last + 1 : path) = '\0';
        } else if (is_cpu_or_pci(tag)) {
            hwloc_obj_t device = device_of(topology, tag);
            if (device) {
                hwloc_obj_add_info(device, PATH_INFO, path);
                found++;
            }
            if (tag[strlen(tag) - 1] != '/')
                TEXT_ADD(path, "%d/", ++elements);
        }
    }
    return found;
}

static enum status read_paths(hwloc_topology_t topology, const char *file)
{
    char *xml = NULL;
    enum status status = STATUS_OK;
    TRY(file_read_text(file, FILE_LIMIT_BYTES, &xml));
    if (!strstr(xml, "</system>"))
        status = FAIL(STATUS_USAGE, "%s has no </system>", file);
    else if (note_paths(topology, xml) == 0)
        status = FAIL(STATUS_USAGE, "%s names no PCI device of this machine", file);
    free(xml);
    return status;
}

static bool has_rdma_device(hwloc_topology_t topology)
{
    for (hwloc_obj_t device = NULL; (device = hwloc_get_next_osdev(topology, device));)
        if (device->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS)
            return true;
    return false;
}

void nccl_topology_apply(hwloc_topology_t topology, bool is_live)
{
    char file[PATH_MAX];
    if (has_rdma_device(topology) && find_file(is_live, file) &&
        read_paths(topology, file) != STATUS_OK)
        log_message("warning: NCCL's topology file (" VARIABLE ") cannot be used: %s. NICs are "
                    "chosen by the PCI tree, which in a virtual machine may be a guess",
                    failure_text());
}

int nccl_topology_closeness(hwloc_obj_t a, hwloc_obj_t b)
{
    const char *x = a ? hwloc_obj_get_info_by_name(a, PATH_INFO) : NULL;
    const char *y = b ? hwloc_obj_get_info_by_name(b, PATH_INFO) : NULL;
    int shared = 0;
    for (; x && y && *x && *x == *y; x++, y++)
        shared += *x == '/';
    return shared;
}
