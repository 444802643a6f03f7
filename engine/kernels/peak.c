#include "engine/kernels/peak.h"

#include <string.h>

#include "engine/base/block.h"
#include "engine/kernels/isa.h"

enum {
    LEAST_BYTES = 16 << 10,
    BYTES_PER_TRY = 8 << 20,
    MULTIPLY_ADDS_PER_TRY = 3 << 22,
    TRIES = 5
};

static double rate_since(uint64_t started_ns, size_t work)
{
    const uint64_t took_ns = hs_now_ns() - started_ns;

    return (double)work / (double)HS_MAX(took_ns, 1);
}

double hs_peak_multiply_adds_per_ns(hs_peak *peak, bool of_bytes)
{
    const hs_isa *isa = hs_isa_current();

    for (int tries = peak->multiply_adds_per_ns > 0 ? 0 : 10 * TRIES; tries > 0; tries--) {
        const uint64_t started_ns = hs_now_ns();

        isa->peak->multiply(MULTIPLY_ADDS_PER_TRY, 0.5f);
        peak->multiply_adds_per_ns =
            fmax(peak->multiply_adds_per_ns, rate_since(started_ns, MULTIPLY_ADDS_PER_TRY));
    }
    return peak->multiply_adds_per_ns * (of_bytes ? isa->byte_products : 1);
}

/* Gives 0 if there is not that much memory. */
static double measure_reading(size_t bytes)
{
    const size_t passes = hs_divide_up(BYTES_PER_TRY, bytes);
    void *data = hs_block_alloc(bytes);
    double best = 0;

    if (!data)
        return 0;
    memset(data, 1, bytes);
    for (int i = 0; i < TRIES; i++) {
        const uint64_t started_ns = hs_now_ns();

        for (size_t pass = 0; pass < passes; pass++)
            hs_isa_current()->peak->read(bytes, data);
        best = fmax(best, rate_since(started_ns, passes * bytes));
    }
    hs_block_free(data, bytes);
    return best;
}

double hs_peak_bytes_per_ns(hs_peak *peak, double bytes)
{
    int size = 0;

    while (size + 1 < HS_PEAK_SIZES && ldexp(LEAST_BYTES, size + 1) <= bytes)
        size++;
    for (; size >= 0; size--) {
        if (peak->bytes_per_ns[size] == 0)
            peak->bytes_per_ns[size] = measure_reading((size_t)LEAST_BYTES << size);
        if (peak->bytes_per_ns[size] > 0)
            return peak->bytes_per_ns[size];
    }
    return INFINITY;
}
