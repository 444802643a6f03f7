#include "engine/kernels/peak.h"

#include "engine/kernels/vector/simd.h"

enum {
    CHAINS = 12, /* enough to hide the latency of a multiply-add */
    READERS = 4
};

static float multiply(size_t multiply_adds, float factor)
{
    const hs_vf factors = hs_splat(factor);
    hs_vf sums[CHAINS];

    for (int chain = 0; chain < CHAINS; chain++)
        sums[chain] = hs_splat((float)chain);
    for (size_t step = 0; step < multiply_adds / CHAINS / HS_LANES; step++) {
#pragma GCC unroll 12
        for (int chain = 0; chain < CHAINS; chain++)
            sums[chain] = hs_fma(sums[chain], factors, factors);
    }
    for (int chain = 1; chain < CHAINS; chain++)
        sums[0] += sums[chain];
    return sums[0][0];
}

static uint32_t read_all(size_t bytes, const void *data)
{
    const float *x = data;
    hs_vu seen[READERS] = {0};
    uint32_t all = 0;

    for (size_t at = 0; at < bytes / sizeof *x; at += (size_t)READERS * HS_LANES) {
        HS_UNROLL
        for (size_t i = 0; i < READERS; i++)
            seen[i] |= (hs_vu)hs_load_all(x + at + i * HS_LANES);
    }
    for (size_t i = 0; i < (size_t)READERS * HS_LANES; i++)
        all |= seen[i / HS_LANES][i % HS_LANES];
    return all;
}

const hs_peak_loops HS_LOOPS(peak) = {.multiply = multiply, .read = read_all};
