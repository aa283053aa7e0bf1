/* A warp's matrix instructions: ldmatrix, stmatrix and mma.sync. */
#include "instructions.h"
#include "layouts.h"
#include "sm.h"

enum { MATRICES = 4, MATRIX_ROWS = 8, BANK_CHUNKS = 8 /* 32 banks of 4 bytes */ };

struct transfer {
    uint32_t row;
    uint32_t *registers;
};

struct product {
    float *sums;
    const uint32_t *a;
    uint32_t b[2];
};

static const struct transfer *transfer_of(const struct warp *warp, int lane)
{
    return warp->lanes[lane].operands;
}

/* A matrix moves in one pass only if its different rows lie in different banks. */
static void check_banks(const struct warp *warp)
{
    for (int first = 0; first < WARP; first += MATRIX_ROWS) {
        const struct transfer *in_bank[BANK_CHUNKS] = {0};
        for (int lane = first; lane < first + MATRIX_ROWS; lane++) {
            const struct transfer *mine = transfer_of(warp, lane);
            const struct transfer **other = &in_bank[mine->row / CHUNK % BANK_CHUNKS];
            if (*other && (*other)->row != mine->row &&
                !sim_fault("allow-bank-conflicts", sm.device->which.gpu))
                FAULT("bank conflict in %s: the rows at addresses %u and %u share their banks",
                      warp->instruction->name, (*other)->row, mine->row);
            *other = mine;
        }
    }
}

static void load_matrices(struct warp *warp, bool transposed)
{
    uint16_t matrices[MATRICES][MATRIX_ROWS][MATRIX_ROWS];
    const int agent = clocks.warps + warp->id;
    require_whole_warp(warp);
    check_banks(warp);
    for (int lane = 0; lane < WARP; lane++) {
        sm.running = &warp->lanes[lane];
        const struct actor by = actor_of(sm.running, warp->instruction->name);
        memcpy(matrices[lane / MATRIX_ROWS][lane % MATRIX_ROWS],
               shared_read_chunk(warp->block, transfer_of(warp, lane)->row, &by, agent), CHUNK);
    }
    clocks.of_warp[warp->id].at[agent] = clock_tick(); /* no lane goes on before all have read */
    for (int lane = 0; lane < WARP; lane++) {
        for (int m = 0; m < MATRICES; m++) {
            uint16_t pair[2];
            for (int half = 0; half < 2; half++) {
                const struct position p = matrix_position(lane, half);
                pair[half] =
                    transposed ? matrices[m][p.column][p.row] : matrices[m][p.row][p.column];
            }
            memcpy(&transfer_of(warp, lane)->registers[m], pair, sizeof pair);
        }
    }
    warp_release(warp);
}

static void attempt_ldmatrix(struct warp *warp)
{
    load_matrices(warp, false);
}

static void attempt_ldmatrix_trans(struct warp *warp)
{
    load_matrices(warp, true);
}

static void attempt_stmatrix(struct warp *warp)
{
    uint16_t matrices[MATRICES][MATRIX_ROWS][MATRIX_ROWS];
    require_whole_warp(warp);
    check_banks(warp);
    for (int lane = 0; lane < WARP; lane++) {
        for (int m = 0; m < MATRICES; m++) {
            for (int half = 0; half < 2; half++) {
                const struct position p = matrix_position(lane, half);
                matrices[m][p.row][p.column] =
                    (uint16_t)(transfer_of(warp, lane)->registers[m] >> 16 * half);
            }
        }
    }
    for (int lane = 0; lane < WARP; lane++) {
        sm.running = &warp->lanes[lane];
        const struct actor by = actor_of(sm.running, warp->instruction->name);
        memcpy(shared_write_chunk(warp->block, transfer_of(warp, lane)->row, &by),
               matrices[lane / MATRIX_ROWS][lane % MATRIX_ROWS], CHUNK);
    }
    warp_release(warp);
}

static void attempt_mma(struct warp *warp)
{
    float a[MMA_M][MMA_K], b[MMA_K][MMA_N], c[MMA_M][MMA_N] = {0};
    require_whole_warp(warp);
    for (int lane = 0; lane < WARP; lane++) {
        const struct product *operands = warp->lanes[lane].operands;
        for (int i = 0; i < MMA_M * MMA_K / WARP; i++) {
            const struct position p = a_position(lane, i);
            a[p.row][p.column] = bf16_at(operands->a, i);
        }
        for (int i = 0; i < MMA_K * MMA_N / WARP; i++) {
            const struct position p = b_position(lane, i);
            b[p.row][p.column] = bf16_at(operands->b, i);
        }
    }
    for (int row = 0; row < MMA_M; row++)
        for (int k = 0; k < MMA_K; k++)
            for (int column = 0; column < MMA_N; column++)
                c[row][column] += a[row][k] * b[k][column];
    for (int lane = 0; lane < WARP; lane++) {
        const struct product *operands = warp->lanes[lane].operands;
        for (int i = 0; i < MMA_M * MMA_N / WARP; i++) {
            const struct position p = sum_position(lane, i);
            operands->sums[i] += c[p.row][p.column];
        }
    }
    warp_release(warp);
}

void gpusim_ldmatrix(uint32_t to[4], uint32_t row, bool transposed)
{
    static const struct instruction plain = {"ldmatrix", SIM_SM80, attempt_ldmatrix};
    static const struct instruction trans = {"ldmatrix_trans", SIM_SM80, attempt_ldmatrix_trans};
    gather(transposed ? &trans : &plain, &(struct transfer){row, to});
}

void gpusim_stmatrix(uint32_t row, const uint32_t from[4])
{
    static const struct instruction stmatrix = {"stmatrix", SIM_SM90A, attempt_stmatrix};
    gather(&stmatrix, &(struct transfer){row, (uint32_t *)from});
}

void gpusim_mma(float sums[4], const uint32_t a[4], uint32_t b0, uint32_t b1)
{
    static const struct instruction mma = {"mma_sync", SIM_SM80, attempt_mma};
    gather(&mma, &(struct product){sums, a, {b0, b1}});
}
