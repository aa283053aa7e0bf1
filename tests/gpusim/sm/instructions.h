/* What a kernel that was compiled for the host calls in place of the GPU's instructions.
 * host_kernels.cuh and host_ptx.cuh give them the names and types that kernels use. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

void gpusim_barrier(void);
void gpusim_named_barrier(int number, int threads);
void gpusim_cluster_barrier(void);
void gpusim_warp_barrier(unsigned mask);
/* Returns the bits of that lane, or with `butterfly`, of the lane whose number differs by it. */
uint64_t gpusim_shuffle(unsigned mask, uint64_t bits, int lane, bool butterfly);
/* Says that the accesses which follow are, or are no longer, one atomic operation. */
void gpusim_atomic(bool atomic);

char *gpusim_dynamic_shared(void);
uint32_t gpusim_shared_address(const void *pointer);

void gpusim_cp_async(uint32_t to, const void *from, bool present);
void gpusim_cp_async_commit(void);
void gpusim_cp_async_wait(int pending);

void gpusim_ldmatrix(uint32_t to[4], uint32_t row, bool transposed);
void gpusim_stmatrix(uint32_t row, const uint32_t from[4]);
void gpusim_mma(float sums[4], const uint32_t a[4], uint32_t b0, uint32_t b1);

void gpusim_fence_proxy_async(void);
void gpusim_mbarrier_init(uint32_t address, int arrivals);
void gpusim_mbarrier_expect(uint32_t address, int bytes);
void gpusim_mbarrier_arrive_in(uint32_t address, int block);
void gpusim_mbarrier_wait(uint32_t address, int parity);

void gpusim_tma_load(uint32_t to, const void *map, int column, int row, uint32_t barrier);
void gpusim_tma_multicast(uint32_t to, const void *map, int column, int row, uint32_t barrier,
                          unsigned blocks);
void gpusim_tma_store(const void *map, int column, int row, uint32_t from);
void gpusim_tma_store_commit(void);
void gpusim_tma_store_wait(int pending);

struct sim_wgmma {
    float *sums;
    int columns;                 /* N */
    const uint32_t *a_registers; /* NULL if `a` is the operand */
    uint64_t a, b;               /* descriptors */
    bool b_along_n, add;
};
void gpusim_wgmma(const struct sim_wgmma *operands);
void gpusim_wgmma_fence(void);
void gpusim_wgmma_commit(void);
void gpusim_wgmma_wait(int pending);
void gpusim_setmaxnreg(int registers);

#ifdef __cplusplus
}
#endif
