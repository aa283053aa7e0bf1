/* Linked into sanitized builds. Open MPI and hwloc keep memory to the end, much of it in plugins.
 * Those stay loaded, so that a suppression can name them. */
#include <dlfcn.h>
#include <mpi.h>
#include <sanitizer/lsan_interface.h>

int dlclose(void *handle)
{
    (void)handle;
    return 0;
}

#define UNWATCHED(name, parameters, arguments)                                                     \
    int MPI_##name parameters                                                                      \
    {                                                                                              \
        __lsan_disable();                                                                          \
        int code = PMPI_##name arguments;                                                          \
        __lsan_enable();                                                                           \
        return code;                                                                               \
    }

UNWATCHED(Init, (int *argc, char ***argv), (argc, argv))
UNWATCHED(Finalize, (void), ())
UNWATCHED(Comm_split_type, (MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *part),
          (comm, type, key, info, part))
UNWATCHED(Comm_split, (MPI_Comm comm, int colour, int key, MPI_Comm *part),
          (comm, colour, key, part))
