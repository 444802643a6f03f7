/* forest.c - sweeps a small tree. */
#include "engine/kernels/forest_isa.h"
#include "engine/kernels/vector/simd.h"

enum {
    VECTORS = HS_MIN(HS_SWEPT_ROWS / HS_LANES, 8) /* in flight, since each test waits for the one before */
};

HS_INLINE hs_vu take_split(const hs_split *split, hs_vu leaves, hs_vu keys)
{
#ifdef __AVX512F__
    const __mmask16 is_here =
        _mm512_cmpeq_epi32_mask((__m512i)leaves, _mm512_set1_epi32((int)split->first_leaf));
    const __mmask16 goes_on =
        _mm512_mask_cmplt_epu32_mask(is_here, _mm512_set1_epi32((int)split->bound), (__m512i)keys);

    return (hs_vu)_mm512_mask_mov_epi32((__m512i)leaves, goes_on, _mm512_set1_epi32((int)split->second_leaf));
#else
    return leaves + ((hs_vu)((leaves == split->first_leaf) & (keys > split->bound)) &
                     (split->second_leaf - split->first_leaf));
#endif
}

static void sweep(const hs_split *splits, size_t count, const uint32_t *keys, size_t stride,
                  uint32_t leaves[HS_SWEPT_ROWS])
{
    for (size_t first = 0; first < HS_SWEPT_ROWS; first += (size_t)VECTORS * HS_LANES) {
        const uint32_t *own = keys + first / HS_FOREST_LANES * stride;
        hs_vu found[VECTORS] = {0};

        for (const hs_split *split = splits; split < splits + count; split++) {
            HS_UNROLL
            for (size_t i = 0; i < VECTORS; i++) {
                const size_t row = i * HS_LANES;
                hs_vu key;

                memcpy(&key, own + split->slot + row / HS_FOREST_LANES * stride + row % HS_FOREST_LANES,
                       sizeof key);
                found[i] = take_split(split, found[i], key);
            }
        }
        HS_UNROLL
        for (size_t i = 0; i < VECTORS; i++)
            hs_store_all((float *)leaves + first + i * HS_LANES, (hs_vf)found[i]);
    }
}

const hs_forest_loops HS_LOOPS(forest) = {.sweep = sweep};
