/* integer.c - products of 8-bit integers, summed exactly in 32 bits. It is the only file that is also built
 * for the dot-product instructions. */
#include "engine/kernels/integer_isa.h"
#include "engine/kernels/vector/bytes.h"
#include "engine/kernels/vector/tiles.h"

_Static_assert(HS_STRIP_COLUMNS >= PANEL_VECTORS * HS_LANES, "a strip holds a panel");

/* Those multiply four bytes in a lane. Without them the bytes are widened, and go two at a time. */
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__) || defined(__ARM_FEATURE_DOTPROD)
typedef uint8_t packed_element;
#else
typedef uint16_t packed_element __attribute__((may_alias));
#endif

#ifdef __ARM_FEATURE_DOTPROD
#define SIGNS_A true
#else
#define SIGNS_A false
#endif

#define STEP (sizeof(uint32_t) / sizeof(packed_element))
#define ONES (STEP == 4 ? 0x01010101 : 0x00010001)

HS_INLINE hs_vu load_step(const int8_t *b)
{
    return STEP == 4 ? hs_load_words(b) : hs_load_pairs(b);
}

HS_INLINE hs_vu add_step(hs_vu sum, hs_vu a, hs_vu b)
{
#if defined(__AVX512VNNI__)
    return (hs_vu)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
#elif defined(__AVXVNNI__)
    return (hs_vu)_mm256_dpbusd_avx_epi32((__m256i)sum, (__m256i)a, (__m256i)b);
#elif defined(__ARM_FEATURE_DOTPROD)
    return (hs_vu)vdotq_s32((int32x4_t)sum, (int8x16_t)b, (int8x16_t)a);
#else
    return hs_add_pair_products(sum, a, b);
#endif
}

HS_INLINE void pack_segment(const uint8_t *from, size_t length, uint8_t flip, packed_element *to)
{
#ifdef __AVX512VNNI__
    const __m512i flips = _mm512_set1_epi8((char)flip);

    for (; length > 64; length -= 64, from += 64, to += 64)
        _mm512_storeu_si512(to, _mm512_loadu_si512(from) ^ flips);

    const __mmask64 rest = UINT64_MAX >> (64 - length);

    _mm512_mask_storeu_epi8(to, rest, _mm512_maskz_loadu_epi8(rest, from) ^ flips);
#else
#pragma omp simd
    for (size_t i = 0; i < length; i++)
        to[i] = from[i] ^ flip;
#endif
}

static uint32_t sum_row(const uint32_t *row, size_t steps)
{
    const hs_vu ones = hs_splat_word(ONES);
    hs_vu sums = {0};
    uint32_t sum = 0;

    HS_EACH_VECTOR(steps, sums = add_step(sums, (hs_vu)hs_load_first((const float *)row + at, n), ones));
    for (int lane = 0; lane < HS_LANES; lane++)
        sum += sums[lane];
    return sum;
}

static void pack_rows(const hs_byte_rows *given, size_t steps, uint32_t *packed_a, uint32_t *row_sums)
{
    const hs_byte_rows a = *given; /* a copy, because a vector store may alias anything */

    for (size_t row = 0; row < a.count; row++) {
        packed_element *to = (packed_element *)(packed_a + row * steps);

        packed_a[row * steps + steps - 1] = 0;
        for (size_t i = 0; i < a.segments; i++)
            pack_segment(a.data + a.starts[row] + a.offsets[i], a.length, a.flip, to + i * a.length);
    }
    for (size_t row = 0; row_sums && row < a.count; row++)
        row_sums[row] = sum_row(packed_a + row * steps, steps);
}

static void pack_ones(size_t steps, uint32_t *packed_a)
{
    for (size_t k = 0; k < steps; k++)
        packed_a[k] = ONES;
}

/* Products */

typedef uint32_t strip_row[HS_STRIP_COLUMNS];

typedef hs_vu tile_row[PANEL_VECTORS];

HS_INLINE void add_steps(size_t steps, const uint32_t *a, size_t a_stride, const int8_t *b, tile_row *sums,
                         const int rows, const int vectors)
{
    for (size_t k = 0; k < steps; k++) {
        hs_vu panel[PANEL_VECTORS];

        HS_UNROLL
        for (int v = 0; v < vectors; v++, b += HS_LANES * STEP)
            panel[v] = load_step(b);
        HS_UNROLL
        for (int row = 0; row < rows; row++) {
            const hs_vu word = hs_splat_word(a[(size_t)row * a_stride + k]);

            HS_UNROLL
            for (int v = 0; v < vectors; v++)
                sums[row][v] = add_step(sums[row][v], word, panel[v]);
        }
    }
}

HS_INLINE void multiply_tile(size_t steps, const uint32_t *a, const int8_t *b, strip_row *out, const int rows,
                             const int vectors)
{
    tile_row sums[HS_TILE_ROWS] = {0};

    add_steps(steps, a, steps, b, sums, rows, vectors);
    HS_UNROLL
    for (int row = 0; row < rows; row++) {
        HS_UNROLL
        for (int v = 0; v < vectors; v++)
            hs_store_words(out[row] + v * HS_LANES, sums[row][v]);
    }
}

/* The integer sums fill the registers, so the floats are summed in memory. */
HS_INLINE void multiply_groups(const hs_strip *strip, size_t steps, const uint32_t *a, strip_row *out,
                               const int rows, const int vectors)
{
    const size_t groups = strip->groups, length = steps / groups, scale_stride = strip->scale_stride;
    const size_t last_lanes = strip->columns - (size_t)(vectors - 1) * HS_LANES;
    const float *scales = strip->scale;
    const int8_t *b = strip->b;

    memset(out, 0, (size_t)rows * sizeof *out);
    for (size_t group = 0; group < groups; group++) {
        tile_row sums[HS_TILE_ROWS] = {0};

        __asm__ volatile("" ::: "memory"); /* or GCC gives the floats registers, and spills the integers */
        add_steps(length, a + group * length, steps, b + group * length * (size_t)vectors * HS_LANES * STEP,
                  sums, rows, vectors);
        HS_UNROLL
        for (int v = 0; v < vectors; v++) {
            const hs_vf scale = hs_load_first(scales + group * scale_stride + v * HS_LANES,
                                              v == vectors - 1 ? last_lanes : HS_LANES);

            /* The groups' scales are too far apart for the CPU to foresee, and a short tile would wait. */
            if (rows <= 2)
                __builtin_prefetch(scales + HS_MIN(group + 4, groups - 1) * scale_stride + v * HS_LANES);
            HS_UNROLL
            for (int row = 0; row < rows; row++) {
                uint32_t *total = out[row] + v * HS_LANES;

                hs_store_words(total, (hs_vu)hs_fma(__builtin_convertvector((hs_vi)sums[row][v], hs_vf),
                                                    scale, (hs_vf)hs_load_words(total)));
            }
        }
    }
}

/* A function for each size, so that each gets its own registers. */
#define TILE(rows, vectors)                                                                                  \
    static void tile_##rows##x##vectors(const hs_strip *strip, size_t steps, const uint32_t *a,              \
                                        strip_row *out)                                                      \
    {                                                                                                        \
        if (strip->groups)                                                                                   \
            multiply_groups(strip, steps, a, out, rows, vectors);                                            \
        else                                                                                                 \
            multiply_tile(steps, a, strip->b, out, rows, vectors);                                           \
    }

EACH_SIZE(TILE)

static void multiply(const hs_strip *strip, size_t steps, const uint32_t *packed_a)
{
    static void (*const by_size[])(const hs_strip *, size_t, const uint32_t *,
                                   strip_row *) = {EACH_SIZE(TILE_NAME)};

    for (size_t row = 0, rows; row < strip->rows; row += rows) {
        rows = HS_MIN(strip->rows - row, HS_TILE_ROWS);
        by_size[size_index(rows, strip->columns)](strip, steps, packed_a + row * steps, strip->sums + row);
    }
}

HS_INLINE hs_vu load_b_zero(const hs_strip *strip, size_t column, size_t lanes)
{
    const hs_vu bytes =
        strip->b_zero_varies ? hs_load_bytes(strip->b_zero + column, lanes) : hs_splat_word(*strip->b_zero);

    return hs_extend_sign(bytes ^ strip->b_flip);
}

/* One vector of columns. A's bytes are the low halves of their lanes, so B's high halves do not count. */
HS_INLINE void depthwise_tile(const hs_strip *strip, const hs_byte_rows *a, size_t first_column, size_t row,
                              const int rows, size_t column, size_t lanes)
{
    const size_t width = (strip->columns + HS_LANES - 1) / HS_LANES * HS_LANES;
    const hs_vu zero = load_b_zero(strip, column, lanes);
    hs_vu sums[HS_TILE_ROWS] = {0};

    for (size_t tap = 0; tap < a->segments; tap++) {
        const hs_vu weights = hs_extend_sign(hs_load_bytes(strip->b + tap * width + column, HS_LANES)) - zero;
        const uint8_t *x = a->data + a->offsets[tap] + first_column + column;

        HS_UNROLL
        for (int i = 0; i < rows; i++)
            sums[i] = hs_add_pair_products(
                sums[i], hs_load_bytes(x + a->starts[row + (size_t)i], lanes) ^ a->flip, weights);
    }
    HS_UNROLL
    for (int i = 0; i < rows; i++)
        hs_store_words(strip->sums[row + (size_t)i] + column, sums[i]);
}

static void multiply_depthwise(const hs_strip *given, const hs_byte_rows *given_a, size_t first_column)
{
    const hs_strip strip = *given;
    const hs_byte_rows a = *given_a;
    size_t row = 0;

    for (; row + HS_TILE_ROWS <= strip.rows; row += HS_TILE_ROWS)
        HS_EACH_VECTOR(strip.columns, depthwise_tile(&strip, &a, first_column, row, HS_TILE_ROWS, at, n));
    for (; row < strip.rows; row++)
        HS_EACH_VECTOR(strip.columns, depthwise_tile(&strip, &a, first_column, row, 1, at, n));
}

/* Finishing */

/* The sum of (a - a_zero)(b - b_zero) is that of ab, less b_zero times that of a, less a_zero times that of
 * (b - b_zero). */
HS_INLINE void store_floats(const hs_strip *strip, size_t at, size_t lanes, hs_vf real)
{
    const hs_finish *finish = &strip->finish;

    if (finish->addend)
        real += hs_load_first(finish->addend + at, lanes);
    hs_store_first((float *)strip->y + at, lanes, hs_clamp(real, finish->low, finish->high));
}

HS_INLINE void finish_groups(const hs_strip *strip, size_t column, size_t lanes)
{
    const hs_vf bias = strip->finish.bias ? hs_load_first(strip->finish.bias + column, lanes) : hs_splat(0);
    const hs_vf weights = (hs_vf)hs_load_words(strip->column_sums + column);

    for (size_t row = 0, at = column; row < strip->rows; row++, at += strip->y_stride) {
        const hs_vf sum = hs_fma(weights, hs_splat(-(float)(int32_t)strip->row_zeros[row]),
                                 (hs_vf)hs_load_words(strip->sums[row] + column));

        store_floats(strip, at, lanes, hs_fma(sum, hs_splat(strip->row_scales[row]), bias));
    }
}

HS_INLINE void finish_columns(const hs_strip *strip, const hs_dtype dtype, const bool by_row, size_t column,
                              size_t lanes)
{
    const hs_finish *finish = &strip->finish;
    const hs_vu b_zero = load_b_zero(strip, column, lanes);
    const hs_vu weights = hs_load_words(strip->column_sums + column) - b_zero * strip->depth;
    const hs_vf bias = finish->bias ? hs_load_first(finish->bias + column, lanes) : hs_splat(0);
    const hs_vf scale = dtype == HS_I32       ? hs_splat(1)
                        : strip->scale_varies ? hs_load_first(strip->scale + column, lanes)
                                              : hs_splat(*strip->scale);

    for (size_t row = 0, at = column; row < strip->rows; row++, at += strip->y_stride) {
        hs_vu sum = hs_load_words(strip->sums[row] + column) -
                    weights * (by_row ? strip->row_zeros[row] : strip->a_zero);

        if (strip->row_sums)
            sum -= b_zero * strip->row_sums[row];

        hs_vf real = hs_fma(__builtin_convertvector((hs_vi)sum, hs_vf),
                            by_row ? scale * strip->row_scales[row] : scale, bias);

        if (dtype == HS_I32) {
            hs_store_first((float *)strip->y + at, lanes, (hs_vf)sum);
        } else if (dtype == HS_F32) {
            store_floats(strip, at, lanes, real);
        } else {
            /* Adding 1.5 * 2^23 leaves the rounded integer in the low bits. */
            real = hs_min(hs_max(real, hs_splat(finish->low)), hs_splat(finish->high)) + 0x1.8p23f;
            hs_store_bytes((uint8_t *)strip->y + at, lanes, (hs_vu)real + (uint32_t)strip->y_zero);
        }
    }
}

static void finish(const hs_strip *given)
{
    const hs_strip strip = *given;

    if (strip.groups)
        HS_EACH_VECTOR(strip.columns, finish_groups(&strip, at, n));
    else if (strip.row_scales)
        HS_EACH_VECTOR(strip.columns, finish_columns(&strip, HS_F32, true, at, n));
    else if (strip.dtype == HS_I32)
        HS_EACH_VECTOR(strip.columns, finish_columns(&strip, HS_I32, false, at, n));
    else if (strip.dtype == HS_F32)
        HS_EACH_VECTOR(strip.columns, finish_columns(&strip, HS_F32, false, at, n));
    else
        HS_EACH_VECTOR(strip.columns, finish_columns(&strip, HS_U8, false, at, n));
}

const hs_integer_loops HS_LOOPS(integer) = {.step = STEP,
                                            .signs_a = SIGNS_A,
                                            .pack_rows = pack_rows,
                                            .multiply = multiply,
                                            .pack_ones = pack_ones,
                                            .multiply_depthwise = multiply_depthwise,
                                            .finish = finish};
