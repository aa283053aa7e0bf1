/* bf16 matmul on wgmma and TMA. A block stays on its SM and makes one 128 x 256 tile of C after
 * another. One thread keeps a ring of stages filled, and two warpgroups each multiply 64 rows. The
 * two blocks of a cluster work one above the other, so each loads half of B's tile for both. */
#pragma once

#include "kernels/cuda/sm80/matmul_tiles.cuh"
#include "kernels/cuda/sm90a/descriptors.cuh"

struct wgmma_tiling : tensor_tiling {
    static constexpr int CLUSTER = 2, CONSUMERS = ROWS / WARPGROUP_ROWS, STAGES = 4;
    static constexpr int THREADS = (1 + CONSUMERS) * WARPGROUP, PANELS = COLUMNS / PANEL_COLUMNS;
    static constexpr int BAND = 8; /* an H100's 66 clusters then cover about 8 x 8 tiles */
    /* C leaves in boxes, of which each consumer's warp has BOXES. */
    using c_box = tile<WARP_ROWS, PANEL_COLUMNS>;
    static constexpr int BOXES = 2, BOXES_BYTES = ROWS / WARP_ROWS * BOXES * c_box::BYTES;
    static constexpr int BARRIERS_AT = STAGES * STAGE_BYTES + BOXES_BYTES, BARRIER_BYTES = 8;
    static constexpr int SHARED_BYTES = BARRIERS_AT + 2 * STAGES * BARRIER_BYTES;

    INLINED c_box box(int warp, int which)
    {
        return {dynamic_shared() + STAGES * STAGE_BYTES + (warp * BOXES + which) * c_box::BYTES};
    }

    /* A phase of it ends when the stage has landed. */
    INLINED uint32_t filled(int stage)
    {
        return shared_address(dynamic_shared()) + BARRIERS_AT + stage * BARRIER_BYTES;
    }

    /* A phase of it ends when the consumers of both blocks have used the stage. */
    INLINED uint32_t emptied(int stage)
    {
        return filled(STAGES + stage);
    }
};

/* A place in the ring of stages, and the parity of the lap. */
struct ring {
    int stage = 0, parity = 0;

    __device__ __forceinline__ void advance(void)
    {
        if (++stage == wgmma_tiling::STAGES) {
            stage = 0;
            parity ^= 1;
        }
    }
};

/* Calls visit(row, column) with the corner of each of this block's tiles. */
template <class Visit> INLINED void over_own_tiles(struct shape shape, Visit visit)
{
    using tiling = wgmma_tiling;
    const unsigned down = ((unsigned)shape.m - 1) / (tiling::CLUSTER * tiling::ROWS) + 1;
    const unsigned across = ((unsigned)shape.n - 1) / tiling::COLUMNS + 1;
#pragma unroll 1
    for (unsigned number = blockIdx.x / tiling::CLUSTER; number < down * across;
         number += gridDim.x / tiling::CLUSTER) {
        const int2 place = tile_in_bands(number, down, across, tiling::BAND);
        visit((place.x * tiling::CLUSTER + (int)(blockIdx.x % tiling::CLUSTER)) * tiling::ROWS,
              place.y * tiling::COLUMNS);
    }
}

INLINED void fill_stages(const CUtensorMap *a, const CUtensorMap *b, struct shape shape)
{
    using tiling = wgmma_tiling;
    constexpr int OWN_PANELS = tiling::PANELS / tiling::CLUSTER;
    const int first_panel = (int)(blockIdx.x % tiling::CLUSTER) * OWN_PANELS;
    ring at;
    over_own_tiles(shape, [&](int row, int column) {
#pragma unroll 1
        for (int k = 0; k < (int)shape.k; k += tiling::DEPTH, at.advance()) {
            const uint32_t filled = tiling::filled(at.stage);
            mbarrier_wait(tiling::emptied(at.stage), at.parity ^ 1);
            mbarrier_arrive_expect_tx(filled, tiling::STAGE_BYTES);
            tma_load(shared_address(tiling::a(at.stage).start), a, k, row, filled);
            UNROLLED (i, OWN_PANELS) {
                const int panel = first_panel + i;
                tma_load_multicast(
                    shared_address(tiling::b(at.stage).start) + panel * tiling::b_tile::PANEL_BYTES,
                    b, column + panel * PANEL_COLUMNS, k, filled, (1 << tiling::CLUSTER) - 1);
            }
        }
    });
}

/* A warp's finished rows, rounded and waiting in registers. */
struct finished_rows {
    fragments<wgmma_tiling::COLUMNS> rounded;
    int row, column;

    /* `warp` counts the consumers' warps. */
    __device__ __forceinline__ void store_panel(const CUtensorMap *c, int warp, int panel) const
    {
        using tiling = wgmma_tiling;
        constexpr int SQUARES = PANEL_COLUMNS / STEP;
        const tiling::c_box box = tiling::box(warp, panel % tiling::BOXES);
        if (own_lane() == 0)
            tma_store_wait_read<tiling::BOXES - 1>();
        __syncwarp();
        UNROLLED (i, SQUARES)
            stmatrix(box.address(0, i * STEP, own_lane() % 16, own_lane() / 16),
                     rounded.at[panel * SQUARES + i]);
        fence_proxy_async();
        __syncwarp();
        if (own_lane() == 0) {
            tma_store(c, column + panel * PANEL_COLUMNS, row, shared_address(box.start));
            tma_store_commit();
        }
    }
};

INLINED void release_stage(int stage)
{
    if (threadIdx.x % WARPGROUP < wgmma_tiling::CLUSTER)
        mbarrier_arrive_in(wgmma_tiling::emptied(stage), (int)(threadIdx.x % WARPGROUP));
}

/* A finished tile is stored during the first steps of the next, so the tensor cores do not wait. */
INLINED void multiply_stages(const CUtensorMap *c, struct shape shape, int warp)
{
    using tiling = wgmma_tiling;
    const int steps = ((int)shape.k - 1) / tiling::DEPTH + 1;
    const int own_row = warp / (WARPGROUP / WARP) * WARPGROUP_ROWS;
    float sums[tiling::COLUMNS / 2];
    finished_rows finished;
    bool waiting = false;
    ring at;
    int previous = 0;
    const auto multiply_stage = [&](bool first) {
        mbarrier_wait(tiling::filled(at.stage), at.parity);
        wgmma_fence();
        UNROLLED (i, tiling::DEPTH / STEP)
            wgmma<true>(sums, descriptor(tiling::a(at.stage), own_row, i * STEP),
                        descriptor(tiling::b(at.stage), i * STEP, 0), !first || i > 0);
        wgmma_commit();
        if (!first) {
            wgmma_wait<1>();
            release_stage(previous);
        }
        previous = at.stage;
        at.advance();
    };
    over_own_tiles(shape, [&](int row, int column) {
        UNROLLED (step, tiling::PANELS) {
            if (step == 0 || step < steps)
                multiply_stage(step == 0);
            if (waiting)
                finished.store_panel(c, warp, step);
        }
#pragma unroll 1
        for (int step = tiling::PANELS; step < steps; step++)
            multiply_stage(false);
        wgmma_wait<0>();
        wgmma_pin(sums);
        release_stage(previous);
        finished.rounded.round(sums);
        finished.row = row + warp * WARP_ROWS;
        finished.column = column;
        waiting = true;
    });
    UNROLLED (panel, tiling::PANELS)
        finished.store_panel(c, warp, panel);
    if (own_lane() == 0)
        tma_store_wait_read<0>();
}

/* The grid has at most as many clusters as there are tiles for them. */
KERNEL void __cluster_dims__(wgmma_tiling::CLUSTER, 1, 1)
    __launch_bounds__(wgmma_tiling::THREADS, 1)
        matmul_wgmma(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                     const __grid_constant__ CUtensorMap c, struct shape shape)
{
    using tiling = wgmma_tiling;
    /* The shuffle tells the compiler that all lanes agree, so it keeps descriptors uniform. */
    const int warp = __shfl_sync(0xffffffff, own_warp(), 0) - WARPGROUP / WARP;
    if (threadIdx.x == 0) {
        for (int stage = 0; stage < tiling::STAGES; stage++) {
            mbarrier_init(tiling::filled(stage), 1);
            mbarrier_init(tiling::emptied(stage), tiling::CONSUMERS * tiling::CLUSTER);
        }
        fence_mbarrier_init();
    }
    cluster_sync();
    if (warp < 0) {
        setmaxnreg_dec<40>();
        if (threadIdx.x == 0)
            fill_stages(&a, &b, shape);
        cluster_sync();
    } else {
        setmaxnreg_inc<232>();
        multiply_stages(&c, shape, warp);
        cluster_sync(); /* the other block may still arrive at our barriers */
    }
}
