/* Kernels are compiled with the compiler's thread and alignment instrumentation, and this file
 * stands in for the run-time libraries behind it: so every load and store comes here. */
#include "sm.h"

/* Most accesses are to the thread's own stack, so that comes first. A constant needs no check, and
 * nor does a constructor of the instrumented file, which runs outside any kernel. */
static inline void touch(const char *pointer, size_t bytes, bool store)
{
    if ((uintptr_t)pointer - (uintptr_t)stacks < sizeof stacks) {
        if (sm.running->warp->sums_in_flight)
            wgmma_check_registers(pointer, bytes);
    } else if (sm.running && !shared_touch(pointer, bytes, store) && memory_is_device(pointer)) {
        global_touch(pointer, bytes, store);
    }
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the compiler's names */
#define HOOK(name, bytes, store)                                                                   \
    void __tsan_##name(void *address)                                                              \
    {                                                                                              \
        touch(address, bytes, store);                                                              \
    }
#define HOOKS(bytes)                                                                               \
    HOOK(read##bytes, bytes, false)                                                                \
    HOOK(write##bytes, bytes, true)                                                                \
    HOOK(unaligned_read##bytes, bytes, false) HOOK(unaligned_write##bytes, bytes, true)
HOOKS(1)
HOOKS(2)
HOOKS(4)
HOOKS(8)
HOOKS(16)

void __tsan_read_range(void *address, size_t bytes)
{
    touch(address, bytes, false);
}

void __tsan_write_range(void *address, size_t bytes)
{
    touch(address, bytes, true);
}

void __tsan_init(void)
{
}

void __tsan_func_entry(void *caller)
{
    (void)caller;
}

void __tsan_func_exit(void)
{
}

void __ubsan_handle_type_mismatch_v1(void *site, void *address)
{
    (void)site, (void)address;
    fault_with(cudaErrorMisalignedAddress, "misaligned access");
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
