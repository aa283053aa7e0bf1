/* Bound by memory. Stores bypass the cache, which saves reading c before writing it. */
#include "kernels/vecadd.h"

#include "kernels/cpu/parallel.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { PAGE_FLOATS = 1024 };

struct vectors {
    const float *a, *b;
    float *c;
};

static void add_portable(void *context, uint64_t begin, uint64_t end)
{
    const struct vectors *v = context;
    const float *restrict a = v->a, *restrict b = v->b;
    float *restrict c = v->c;
    for (uint64_t i = begin; i < end; i++)
        c[i] = a[i] + b[i];
}

#ifdef __x86_64__
__attribute__((target("avx512f"))) static void add_avx512(void *context, uint64_t i, uint64_t end)
{
    const struct vectors v = *(const struct vectors *)context;
    for (; i + 16 <= end; i += 16)
        _mm512_stream_ps(v.c + i, _mm512_add_ps(_mm512_load_ps(v.a + i), _mm512_load_ps(v.b + i)));
    _mm_sfence();
    add_portable(context, i, end);
}

__attribute__((target("avx2"))) static void add_avx2(void *context, uint64_t i, uint64_t end)
{
    const struct vectors v = *(const struct vectors *)context;
    for (; i + 8 <= end; i += 8)
        _mm256_stream_ps(v.c + i, _mm256_add_ps(_mm256_load_ps(v.a + i), _mm256_load_ps(v.b + i)));
    _mm_sfence();
    add_portable(context, i, end);
}
#endif

static range_function *const narrowest_first[] = {
    add_portable,
#ifdef __x86_64__
    add_avx2,
    add_avx512,
#endif
};

int kernel_vecadd_choices(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        return 3;
    if (__builtin_cpu_supports("avx2"))
        return 2;
#endif
    return 1;
}

int kernel_vecadd(struct queue queue, int choice, const float *a, const float *b, float *c,
                  uint64_t count)
{
    parallel_for(queue.width, count, PAGE_FLOATS,
                 narrowest_first[kernel_vecadd_choices() - 1 - choice],
                 &(struct vectors){.a = a, .b = b, .c = c});
    return 0;
}
