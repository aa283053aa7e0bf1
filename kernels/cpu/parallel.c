#include "kernels/cpu/parallel.h"

void parallel_for(int threads, uint64_t count, uint64_t granule, range_function *function,
                  void *context)
{
    uint64_t granules = (count + granule - 1) / granule;
    if (threads == 1 || granules <= 1) {
        function(context, 0, count);
        return;
    }
#pragma omp parallel for num_threads(threads) schedule(static, 1)
    for (int part = 0; part < threads; part++) {
        uint64_t begin = granules * (uint64_t)part / (uint64_t)threads * granule;
        uint64_t end =
            smaller(granules * (uint64_t)(part + 1) / (uint64_t)threads * granule, count);
        if (begin < end)
            function(context, begin, end);
    }
}
