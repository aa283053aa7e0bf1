/* planted-tensor KERNEL BUG: runs that kernel of tensor.cuh with that bug, or with "none". It exits
 * 0 only if every call succeeded and the answer is right.
 * planted-tensor bugs: lists the bugs.
 * planted-tensor limit: prints the most dynamic shared memory that a kernel can ask for. */
#include <string.h>

#include "tensor.cuh"
#include "tests/gpusim/test_program.cuh"

#define AS_NAME(name) #name,
static const char *const bug_names[] = {BUGS(AS_NAME)};
enum { BUG_COUNT = sizeof bug_names / sizeof *bug_names };

static enum bug planted;
static cudaStream_t stream;

/* -1, 0 or 1, so that every sum is exact in bf16. */
static int element(int matrix, int row, int column)
{
    const uint32_t mixed = (uint32_t)((row * 1000 + column) * 2 + matrix) * 2654435761U;
    return (int)((mixed ^ mixed >> 15) * 2246822519U >> 16) % 3 - 1;
}

static uint16_t to_bf16(int value)
{
    const float wide = (float)value;
    uint32_t bits;
    memcpy(&bits, &wide, sizeof bits);
    return (uint16_t)(bits >> 16);
}

static uint16_t *upload(int matrix, int rows, int columns, bool transposed)
{
    static uint16_t host[DEPTH * DEPTH];
    uint16_t *device = NULL;
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < columns; x++)
            host[transposed ? x * rows + y : y * columns + x] = to_bf16(element(matrix, y, x));
    CHECK(cudaMalloc(&device, 2 * rows * columns));
    CHECK(cudaMemcpyAsync(device, host, 2 * rows * columns, cudaMemcpyHostToDevice, stream));
    CHECK(cudaStreamSynchronize(stream));
    return device;
}

static void download(void *host, const void *device, size_t bytes)
{
    check(cudaGetLastError(), "the launch");
    CHECK(cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaStreamSynchronize(stream));
}

static void check_product(const uint16_t *c)
{
    static uint16_t host[ROWS][COLUMNS];
    download(host, c, sizeof host);
    for (int y = 0; y < ROWS; y++) {
        for (int x = 0; x < COLUMNS; x++) {
            int sum = 0;
            for (int k = 0; k < DEPTH; k++)
                sum += element(0, y, k) * element(1, k, x);
            check(host[y][x] != to_bf16(sum), "the answer");
        }
    }
}

static void run_exchange(void)
{
    int *out = NULL, host[EXCHANGE_THREADS];
    CHECK(cudaMalloc(&out, sizeof host));
    exchange<<<2, EXCHANGE_THREADS, EXCHANGE_BYTES, stream>>>(out, planted);
    download(host, out, sizeof host);
    for (int t = 0; t < EXCHANGE_THREADS; t++) {
        const int mirrored = EXCHANGE_THREADS - 1 - t / WARP * WARP;
        check(host[t] != (t ^ 1) + (t ^ WARP) + EXCHANGE_THREADS + mirrored, "the answer");
    }
}

static void run_small_steps(void)
{
    float *out = NULL, host[2];
    int sum = 0;
    const CUtensorMap a = map_matrix(upload(0, ROWS, DEPTH, false), {DEPTH, ROWS}, 2 * DEPTH,
                                     {SIDE, SIDE}, CU_TENSOR_MAP_SWIZZLE_128B);
    CHECK(cudaMalloc(&out, sizeof host));
    small_steps<<<2, 3 * WARPGROUP, 2 * TILE_BYTES, stream>>>(out, a, planted);
    download(host, out, sizeof host);
    for (int k = 0; k < 32; k++)
        sum += element(0, 0, k);
    check(host[0] != (float)sum || host[1] != (float)sum, "the answer");
}

static void allow_shared_memory(void)
{
    const int bytes = planted == attribute_too_large ? (227 << 10) + 1 : CLUSTER_PRODUCT_BYTES;
    CHECK(cudaSetDevice(planted == attribute_on_other_gpu));
    if (planted != no_attribute)
        check(cudaFuncSetAttribute(cluster_product, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   bytes),
              "cudaFuncSetAttribute");
    CHECK(cudaSetDevice(0));
}

static void launch_cluster_product(uint16_t *c, uint16_t *a, uint16_t *bt)
{
    const CUtensorMapSwizzle swizzle = CU_TENSOR_MAP_SWIZZLE_128B;
    const cuuint32_t box_columns = planted == map_box_wider_than_swizzle ? 2 * SIDE : SIDE;
    const cuuint32_t box_rows = planted == map_box_too_tall ? 257 : 2 * SIDE;
    const cuuint64_t rows = planted == map_too_large ? ROWS + 1 : ROWS;
    allow_shared_memory();
    const CUtensorMap a_map =
        map_matrix(a + (planted == map_address), {DEPTH, ROWS},
                   2 * DEPTH + 8 * (planted == map_stride), {box_columns, box_rows}, swizzle);
    const CUtensorMap bt_map =
        map_matrix(bt, {DEPTH, COLUMNS}, 2 * DEPTH, {SIDE, 2 * SIDE}, swizzle);
    const CUtensorMap c_map = map_matrix(c, {COLUMNS, rows}, 2 * COLUMNS, {SIDE, SIDE}, swizzle);
    if (planted == map_of_freed_memory)
        CHECK(cudaFree(bt));
    cluster_product<<<planted == odd_grid ? 3 : 2, 3 * WARPGROUP, CLUSTER_PRODUCT_BYTES, stream>>>(
        c_map, a_map, bt_map, planted);
}

static void run_product(const char *kernel)
{
    const dim3 tiles(blocks_for(COLUMNS, SIDE), blocks_for(ROWS, SIDE));
    uint16_t *a = upload(0, ROWS, DEPTH, false), *c = NULL;
    uint16_t *b = upload(1, DEPTH, COLUMNS, false), *bt = upload(1, DEPTH, COLUMNS, true);
    CHECK(cudaMalloc(&c, 2 * ROWS * COLUMNS));
    cudaEvent_t start, end;
    float milliseconds = 0;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&end));
    CHECK(cudaEventRecord(start, stream));
    if (strcmp(kernel, "warp_product") == 0)
        warp_product<<<tiles, WARPGROUP, WARP_PRODUCT_BYTES - 16 * (planted == tiles_overrun),
                       stream>>>(c, a, b, planted);
    else if (strcmp(kernel, "group_product") == 0)
        group_product<<<dim3(tiles.x, tiles.y / 2), 2 * WARPGROUP, GROUP_PRODUCT_BYTES, stream>>>(
            c, a, b, planted);
    else if (strcmp(kernel, "cluster_product") == 0)
        launch_cluster_product(c, a, bt);
    else
        check(1, "finding the kernel");
    check(cudaGetLastError(), "the launch");
    CHECK(cudaEventRecord(end, stream));
    check_product(c);
    CHECK(cudaEventElapsedTime(&milliseconds, start, end));
    printf("%g ms\n", milliseconds);
}

static void print_shared_memory_limit(void)
{
    int bytes = 0;
    const cudaFuncAttribute attribute = cudaFuncAttributeMaxDynamicSharedMemorySize;
    while (cudaFuncSetAttribute(exchange, attribute, bytes + 1024) == cudaSuccess)
        bytes += 1024;
    printf("%d\n", bytes);
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "bugs") == 0) {
        for (int i = 1; i < BUG_COUNT; i++)
            puts(bug_names[i]);
        return 0;
    }
    if (argc == 2 && strcmp(argv[1], "limit") == 0) {
        print_shared_memory_limit();
        return 0;
    }
    int index = 0;
    while (argc == 3 && index < BUG_COUNT && strcmp(argv[2], bug_names[index]) != 0)
        index++;
    if (argc != 3 || index == BUG_COUNT) {
        fputs("usage: planted-tensor KERNEL BUG | bugs | limit\n", stderr);
        return 2;
    }
    planted = (enum bug)index;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    if (strcmp(argv[1], "exchange") == 0)
        run_exchange();
    else if (strcmp(argv[1], "small_steps") == 0)
        run_small_steps();
    else
        run_product(argv[1]);
    return 0;
}
