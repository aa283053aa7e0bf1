/* Bound by memory. Stores bypass the cache, which saves reading c before writing it. */
#include "kernels/vecadd.h"

#include "kernels/cpu/parallel.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

enum { LINE_FLOATS = 16, PAGE_FLOATS = 1024, PAGES_AT_ONCE = 4 };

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
#define AVX2 __attribute__((target("avx2")))
#define AVX512 __attribute__((target("avx512f")))
#define INLINED static inline __attribute__((always_inline))

typedef void line_function(struct vectors v, uint64_t i);

AVX512 static inline void add_line_avx512(struct vectors v, uint64_t i)
{
    _mm512_stream_ps(v.c + i, _mm512_add_ps(_mm512_load_ps(v.a + i), _mm512_load_ps(v.b + i)));
}

AVX2 static inline void add_line_avx2(struct vectors v, uint64_t i)
{
    for (uint64_t j = i; j < i + LINE_FLOATS; j += 8)
        _mm256_stream_ps(v.c + j, _mm256_add_ps(_mm256_load_ps(v.a + j), _mm256_load_ps(v.b + j)));
}

/* Takes a cache line from each of `pages` pages in turn. Intel's prefetcher follows each page by
 * itself, so with several it has more reads in flight. */
INLINED void add_lines(void *context, uint64_t i, uint64_t end, line_function *add_line, int pages)
{
    const struct vectors v = *(const struct vectors *)context;
    for (; i + pages * PAGE_FLOATS <= end; i += pages * PAGE_FLOATS)
        for (int line = 0; line < PAGE_FLOATS; line += LINE_FLOATS)
            for (int page = 0; page < pages; page++)
                add_line(v, i + page * PAGE_FLOATS + line);
    for (; i + LINE_FLOATS <= end; i += LINE_FLOATS)
        add_line(v, i);
    _mm_sfence();
    add_portable(context, i, end);
}

AVX512 static void add_avx512(void *context, uint64_t begin, uint64_t end)
{
    add_lines(context, begin, end, add_line_avx512, 1);
}

AVX512 static void add_pages_avx512(void *context, uint64_t begin, uint64_t end)
{
    add_lines(context, begin, end, add_line_avx512, PAGES_AT_ONCE);
}

AVX2 static void add_avx2(void *context, uint64_t begin, uint64_t end)
{
    add_lines(context, begin, end, add_line_avx2, 1);
}

AVX2 static void add_pages_avx2(void *context, uint64_t begin, uint64_t end)
{
    add_lines(context, begin, end, add_line_avx2, PAGES_AT_ONCE);
}
#endif

static range_function *const narrowest_first[] = {
    add_portable,
#ifdef __x86_64__
    add_pages_avx2, add_avx2, add_pages_avx512, add_avx512,
#endif
};

int kernel_vecadd_choices(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        return 5;
    if (__builtin_cpu_supports("avx2"))
        return 3;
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
