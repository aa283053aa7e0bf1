/* The instructions of sm_80 that CUDA C has no words for, one function for each. They hold no
 * logic, because no test without a GPU runs them: the simulator has its own of the same names.
 *
 * A shared address is an offset in the block's shared memory, as these instructions take it. */
#pragma once

#include "kernels/cuda/packs.cuh"

#ifdef __CUDACC__

/* The bytes that the launch asked for, aligned to 1024. */
INLINED char *dynamic_shared(void)
{
    extern __shared__ __align__(1024) char dynamic_bytes[];
    return dynamic_bytes;
}

INLINED uint32_t shared_address(const void *pointer)
{
    return (uint32_t)__cvta_generic_to_shared(pointer);
}

/* 2 to the power of x, within 2 units in the last place. */
INLINED float ex2(float x)
{
    float y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

/* Starts to copy 16 bytes. Unless `present`, it reads nothing and writes zeros. */
INLINED void cp_async(uint32_t to, const void *from, bool present)
{
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                 "r"(present ? 16 : 0)
                 : "memory");
}

INLINED void cp_async_commit(void)
{
    asm volatile("cp.async.commit_group;" ::: "memory");
}

/* Waits for all of this thread's groups but the newest `Pending`. */
template <int Pending> INLINED void cp_async_wait(void)
{
    asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

/* Four 8 x 8 matrices of 16-bit elements. Lane 8 m + r gives the address of row r of matrix m. */
INLINED void ldmatrix(uint32_t (&to)[4], uint32_t row)
{
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(row)
                 : "memory");
}

INLINED void ldmatrix_trans(uint32_t (&to)[4], uint32_t row)
{
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                 : "r"(row)
                 : "memory");
}

/* sums (16, 8) += a (16, 16) b (16, 8), from bf16. `sums` points at four registers. */
INLINED void mma_sync(float *sums, const uint32_t (&a)[4], uint32_t b0, uint32_t b1)
{
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

#endif
