/* Prints the layouts that NVIDIA's CuTe gives for the instructions that the simulator emulates, as
 * lines of NAME FIELD JSON. It is plain C++ for the host and includes nothing of the simulator. */
#include <cstddef>
#include <cstdint>
#include <cstdio>

alignas(1024) static char shared[64 << 10];

/* CuTe asks this for the shared address that goes into a descriptor. */
#define CUTE_CVTA_GENERIC_TO_SHARED_ACTIVATED 1
static size_t __cvta_generic_to_shared(const void *pointer)
{
    return (const char *)pointer - shared;
}

/* Not cute/tensor.hpp, which brings every instruction of every GPU. */
#include <cute/tensor_impl.hpp>

#include <cute/atom/copy_traits_sm90.hpp>
#include <cute/atom/copy_traits_sm90_tma_swizzle.hpp>
#include <cute/atom/mma_traits_sm80.hpp>
#include <cute/atom/mma_traits_sm90.hpp>
#include <cute/atom/mma_traits_sm90_gmma.hpp>

using namespace cute;
using bf16 = bfloat16_t;
using GMMA::Major;

template <class At>
static void print_table(const char *name, const char *field, int rows, int columns, At at)
{
    printf("%s %s [", name, field);
    for (int row = 0; row < rows; row++) {
        printf(row ? ",[" : "[");
        for (int column = 0; column < columns; column++)
            printf(column ? ",%d" : "%d", (int)at(row, column));
        printf("]");
    }
    printf("]\n");
}

/* For each thread and each of its values, the index in the operand: i + rows * k, or i + rows * n.
 */
template <class Layout>
static void print_fragment(const char *name, const char *field, Layout layout)
{
    print_table(name, field, size<0>(layout), size<1>(layout), layout);
}

/* The same for both ends of a copy. CuTe counts bits, and this counts bf16. */
template <class Copy> static void print_copy(const char *name)
{
    const typename Copy_Traits<Copy>::SrcLayout from;
    const typename Copy_Traits<Copy>::DstLayout to;
    print_table(name, "from", 32, 8, [&](int lane, int i) { return from(lane, 16 * i) / 16; });
    print_table(name, "to", 32, 8, [&](int lane, int i) { return to(lane, 16 * i) / 16; });
}

/* A tile (Rows, 64) of the atom at that address: where each (i, k) is, and a descriptor for each
 * 16 of k. The swizzle is in the tensor's pointer, so addresses must come from the tensor. */
template <Major Contiguous, int Rows, class Atom>
static void print_tile(const char *name, Atom atom, int start)
{
    const auto tile = make_tensor(make_smem_ptr((bf16 *)(shared + start)),
                                  tile_to_shape(atom, Shape<Int<Rows>, _64>()));
    printf("%s descriptors [", name);
    for (int step = 0; step < 4; step++) {
        const auto slice = local_tile(tile, Shape<Int<Rows>, _16>(), make_coord(0, step));
        printf(step ? ",%llu" : "%llu",
               (unsigned long long)GMMA::make_gmma_desc<Contiguous>(slice).desc_);
    }
    printf("]\n");
    print_table(name, "addresses", Rows, 64,
                [&](int i, int k) { return __cvta_generic_to_shared(&tile(i, k)); });
    printf("%s start %d\n", name, start);
    printf("%s atom [%d,%d]\n", name, (int)size<0>(atom), (int)size<1>(atom));
    /* CuTe's numbers for TMA's swizzles are those of CUtensorMapSwizzle. */
    printf("%s tma_swizzle %d\n", name, (int)cute::detail::get_tma_swizzle_bits(atom));
}

template <class Instruction> static void print_product(const char *name)
{
    print_fragment(name, "a", typename MMA_Traits<Instruction>::ALayout());
    print_fragment(name, "sums", typename MMA_Traits<Instruction>::CLayout());
}

int main()
{
    using Mma = SM80_16x8x16_F32BF16BF16F32_TN;
    constexpr int A = 1024, B = 10 << 10;
    print_product<Mma>("mma");
    print_fragment("mma", "b", MMA_Traits<Mma>::BLayout());
    print_copy<SM75_U32x4_LDSM_N>("ldmatrix");
    print_copy<SM75_U16x8_LDSM_T>("ldmatrix_trans");
    print_copy<SM90_U32x4_STSM_N>("stmatrix");
    print_product<SM90_64x32x16_F32BF16BF16_RS<Major::K, Major::K>>("wgmma_32");
    print_product<SM90_64x64x16_F32BF16BF16_RS<Major::K, Major::K>>("wgmma_64");
    print_product<SM90_64x128x16_F32BF16BF16_RS<Major::K, Major::K>>("wgmma_128");
    print_fragment("wgmma_256", "sums",
                   MMA_Traits<SM90_64x256x16_F32BF16BF16_SS<Major::K, Major::K>>::CLayout());
    print_tile<Major::K, 64>("a_128", GMMA::Layout_K_SW128_Atom<bf16>(), A);
    print_tile<Major::K, 256>("k_128", GMMA::Layout_K_SW128_Atom<bf16>(), B);
    print_tile<Major::K, 256>("k_64", GMMA::Layout_K_SW64_Atom<bf16>(), B);
    print_tile<Major::K, 256>("k_32", GMMA::Layout_K_SW32_Atom<bf16>(), B);
    print_tile<Major::K, 256>("k_plain", GMMA::Layout_K_INTER_Atom<bf16>(), B);
    print_tile<Major::MN, 256>("n_128", GMMA::Layout_MN_SW128_Atom<bf16>(), B);
    print_tile<Major::MN, 256>("n_64", GMMA::Layout_MN_SW64_Atom<bf16>(), B);
    print_tile<Major::MN, 256>("n_32", GMMA::Layout_MN_SW32_Atom<bf16>(), B);
    print_tile<Major::MN, 256>("n_plain", GMMA::Layout_MN_INTER_Atom<bf16>(), B);
    /* The swizzle is of the address, not of the offset in the tile. */
    print_tile<Major::K, 256>("k_128_unaligned", GMMA::Layout_K_SW128_Atom<bf16>(), B + 128);
    return 0;
}
