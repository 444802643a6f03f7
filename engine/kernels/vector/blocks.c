/* blocks.c - a tile of a product with block-quantised weights, whose codes are unpacked in registers. */
#include "engine/kernels/block_isa.h"
#include "engine/kernels/vector/dot.h"
#include "engine/kernels/vector/halves.h"

#define UNROLL_ALL _Pragma("GCC unroll 16")
#define VECTORS 2
#if HS_REGISTERS == 32
#define MIDDLE 4
#define TALLEST 12
#else
#define MIDDLE 3
#define TALLEST 6
#endif

/* AVX2 multiplies bytes into 16-bit sums. Those hold 32 terms whose codes have 4 bits, and none with 8. */
#if defined(__AVX2__) && !defined(__AVX512VNNI__) && !defined(__AVXVNNI__)
#define HAS_SHORT_SUMS true
#else
#define HAS_SHORT_SUMS false
#endif

enum {
    WIDTH = VECTORS * HS_LANES
};

/* Rows */

HS_INLINE hs_vf to_floats(hs_vu x)
{
    return __builtin_convertvector((hs_vi)x, hs_vf);
}

/* Those past the row's end are zeros. */
static hs_vf load_any_terms(const hs_block_row *a, size_t k, size_t depth)
{
    const size_t count = k < depth && (a->floats || a->bytes) ? HS_MIN(depth - k, HS_LANES) : 0;

    if (count == 0 || a->floats)
        return count > 0 ? hs_load_first(a->floats + k, count) : (hs_vf){0};

    const hs_vu bytes =
        count == HS_LANES ? hs_load_bytes(a->bytes + k, HS_LANES) : hs_load_bytes(a->bytes + k, count);

    return to_floats(((bytes ^ (a->is_signed ? 0x80 : 0)) - 0x80) & (hs_vu)hs_first_lanes(count));
}

HS_INLINE float power_of_two(int32_t biased_exponent)
{
    return ((hs_vf)hs_splat_word((uint32_t)biased_exponent << 23))[0];
}

/* Returns the scale. */
HS_INLINE float fit(float largest, const hs_row_form form, float *out_inverse)
{
    const float size = largest > 0x1p-110f ? largest : 0x1p-110f;
    const int32_t exponent = ((hs_vi)hs_splat(size))[0] >> 23;

    *out_inverse = form == HS_BYTE_ROWS ? INT8_MAX / size : power_of_two(2 * 127 + 14 - exponent);
    return form == HS_BYTE_ROWS ? size * (1.0f / INT8_MAX) : power_of_two(exponent - 14);
}

/* Returns the integers. Shorts are stored in the order in which a tile unpacks the codes. */
HS_INLINE hs_vf store_terms(hs_vf x, const hs_row_form form, char *to)
{
    const float shift = 0x1.8p23f; /* adding it leaves the rounded integer in the low bits */
    const hs_vi lane = hs_lane_numbers();

    if (form == HS_SHORT_ROWS)
        x = hs_permute(hs_min(x, hs_splat(INT16_MAX)), (lane & ~3) | (lane & 1) << 1 | (lane & 2) >> 1);
    x += shift;
    if (form == HS_BYTE_ROWS)
        hs_store_bytes(to, HS_LANES, (hs_vu)x);
    else
        *(hs_vh *)to = __builtin_convertvector((hs_vu)x, hs_vh);
    return x - shift;
}

/* Gives its terms times 0, for a check that they are finite. */
HS_INLINE hs_vu copy_group(const hs_block_panels *layout, const float *terms, const hs_block_row *a,
                           hs_row_group *head, char *first, size_t chunk_step, const hs_row_form form)
{
    const size_t group = layout->group;
    hs_vf largest = {0}, sum = {0};
    hs_vu zeros = {0};
    float inverse = 1, scale = a->scale;

    if (form != HS_FLOAT_ROWS && a->floats) {
        for (size_t at = 0; at < group; at += HS_LANES) {
            largest = hs_max(hs_abs(hs_load_all(terms + at)), largest);
            zeros |= (hs_vu)(hs_load_all(terms + at) * 0);
        }
        scale = fit(hs_max_lanes(largest), form, &inverse);
    }
    for (size_t at = 0; at < group; at += HS_BLOCK_CHUNK, first += chunk_step) {
        HS_UNROLL
        for (size_t i = 0; i < HS_BLOCK_CHUNK; i += HS_LANES) {
            if (form == HS_FLOAT_ROWS)
                hs_store_all((float *)first + i, hs_load_all(terms + at + i));
            else
                sum += store_terms(hs_load_all(terms + at + i) * inverse, form, first + (i << form));
        }
    }

    /* The sum is exact. It is out of range only in a row that is not finite. */
    const float start = hs_sum_lanes(sum) * (float)-(1 << (layout->bits - 1));

    *head = (hs_row_group){.scale = scale, .start = fabsf(start) <= 0x1p30f ? (int32_t)start : 0};
    return zeros;
}

HS_INLINE bool copy_row(const hs_block_panels *layout, const hs_block_row *a, size_t row, size_t height,
                        char *tile, const hs_row_form form)
{
    const hs_block_panels own = *layout; /* a copy, because a store may alias anything */
    const size_t chunk_bytes = (size_t)HS_BLOCK_CHUNK << form;
    float room[HS_LONGEST_GROUP];
    hs_vu zeros = {0};

    for (size_t k = 0; k < own.depth; k += own.group, tile += height * hs_row_group_bytes(form, own.group)) {
        const bool is_in_place = a->floats && k + own.group <= own.depth;

        for (size_t at = 0; at < own.group && !is_in_place; at += HS_LANES)
            hs_store_all(room + at, load_any_terms(a, k + at, own.depth));
        zeros |=
            copy_group(&own, is_in_place ? a->floats + k : room, a, (hs_row_group *)tile + row,
                       tile + height * sizeof(hs_row_group) + row * chunk_bytes, height * chunk_bytes, form);
    }
    return hs_all_finite((hs_vf)zeros);
}

#define ROW(form)                                                                                            \
    static bool copy_##form(const hs_block_panels *layout, const hs_block_row *a, size_t row, size_t height, \
                            char *tile)                                                                      \
    {                                                                                                        \
        return copy_row(layout, a, row, height, tile, HS_##form##_ROWS);                                     \
    }

ROW(SHORT)
ROW(FLOAT)

/* Tiles */

typedef hs_vu tile_sums[TALLEST][VECTORS];
typedef hs_vf tile_totals[TALLEST][VECTORS];

HS_INLINE hs_vf load_numbers(size_t dtype, const char *from, size_t at)
{
    if (dtype == HS_F32)
        return hs_load_all((const float *)from + at);
    return dtype == HS_U8 ? to_floats(hs_load_bytes(from + at, HS_LANES))
                          : hs_widen_halves((hs_dtype)dtype, *(const hs_vh *)((const uint16_t *)from + at));
}

/* Arm multiplies only signed bytes, so 8-bit codes lose half their range as they are unpacked. */
HS_INLINE bool centres_codes(const hs_row_form form, const int bits)
{
    return HS_SIGNS_A && form == HS_BYTE_ROWS && bits == 8;
}

/* The codes that meet the word of a row that starts with term `k` of a chunk. */
HS_INLINE hs_vu unpack(const uint32_t *words, int k, const hs_row_form form, const int bits)
{
    const int within = k % (32 / bits), shift = 8 * (within % 4 / (4 >> form)) + 4 * (within / 4);
    const uint32_t ones = form == HS_BYTE_ROWS ? 0x01010101 : form == HS_SHORT_ROWS ? 0x00010001 : 1;
    const hs_vu codes = hs_load_words(words + k / (32 / bits) * WIDTH) >> shift & ones * ((1u << bits) - 1);

    return centres_codes(form, bits) ? codes ^ 0x80808080 : codes;
}

HS_INLINE hs_vu add_products(hs_vu sum, hs_vu codes, hs_vu terms, const hs_row_form form)
{
    if (form == HS_SHORT_ROWS)
        return hs_dot_halves(sum, codes, terms);
    if (form == HS_FLOAT_ROWS)
        sum = (hs_vu)hs_fma((hs_vf)codes, (hs_vf)terms, (hs_vf)sum);
    else
#if HAS_SHORT_SUMS
        sum = HS_RAW(add_epi16, sum, HS_RAW(maddubs_epi16, codes, terms));
#else
        return hs_dot(sum, codes, terms);
#endif
    HS_KEEP_IN_REGISTER(sum);
    return sum;
}

HS_INLINE void add_word(const uint32_t *words, const char *a, int k, const hs_vf *zeros,
                        hs_vu (*sums)[VECTORS], const hs_row_form form, const int bits, const int height)
{
    hs_vu codes[VECTORS];

    HS_UNROLL
    for (int v = 0; v < VECTORS; v++) {
        codes[v] = unpack(words + v * HS_LANES, k, form, bits);
        if (form == HS_FLOAT_ROWS)
            codes[v] = (hs_vu)(to_floats(codes[v]) - zeros[v]);
    }
    UNROLL_ALL
    for (int row = 0; row < height; row++) {
        hs_vu terms = hs_splat_word(*(const hs_any_word *)(a + ((row * HS_BLOCK_CHUNK + k) << form)));

        HS_UNROLL
        for (int v = 0; v < VECTORS; v++)
            sums[row][v] = add_products(sums[row][v], codes[v], terms, form);
    }
}

/* A lone row has too few sums to keep the multipliers busy, so it has a second set. */
HS_INLINE void add_chunk(const uint32_t *words, const char *a, const hs_vf *zeros, tile_sums sums,
                         const hs_row_form form, const int bits, const int height)
{
    const int terms = 4 >> form;

    /* Unrolled, these would be slow to compile, and no faster. */
    if (height > 1 && form == HS_FLOAT_ROWS) {
#pragma GCC unroll 1
        for (int k = 0; k < HS_BLOCK_CHUNK; k += terms)
            add_word(words, a, k, zeros, sums, form, bits, height);
        return;
    }
    UNROLL_ALL
    for (int k = 0; k < HS_BLOCK_CHUNK; k += terms)
        add_word(words, a, k, zeros, sums + (height == 1 ? k / terms % 2 : 0), form, bits, height);
}

HS_INLINE bool has_short_sums(const hs_row_form form)
{
    return HAS_SHORT_SUMS && form == HS_BYTE_ROWS;
}

HS_INLINE hs_vf sum_of_group(tile_sums sums, int row, int v, hs_vu start, const hs_row_form form,
                             const int height)
{
    hs_vu sum = sums[row][v];
    const hs_vu other = height == 1 ? sums[1][v] : (hs_vu){0};

    /* Or GCC would keep a sum of floats twice, once in each type. */
    HS_KEEP_IN_REGISTER(sum);
    if (form == HS_FLOAT_ROWS)
        return height == 1 ? (hs_vf)sum + (hs_vf)other : (hs_vf)sum;
    if (!has_short_sums(form))
        return to_floats(sum + other);
    sum = (hs_vu)((hs_vunsigned_halves)sum + (hs_vunsigned_halves)other);
    return to_floats(hs_add_pair_products(start, sum, hs_splat_word(0x00010001)));
}

/* The sums were taken as if each zero point were the middle of the range. */
HS_INLINE void move_zeros(const hs_block_tile *tile, size_t at, const hs_row_group *rows, tile_totals reals,
                          const int bits, const int height)
{
    hs_vf offsets[VECTORS];

    HS_UNROLL
    for (size_t v = 0; v < VECTORS; v++)
        offsets[v] =
            load_numbers(tile->layout->zero_type, tile->panel + tile->parts.zeros_at, at + v * HS_LANES) *
                (2.0f / (float)(1 << bits)) -
            1;
    UNROLL_ALL
    for (int row = 0; row < height; row++) {
        HS_UNROLL
        for (int v = 0; v < VECTORS; v++)
            reals[row][v] =
                hs_fma(offsets[v], to_floats(hs_splat_word((uint32_t)rows[row].start)), reals[row][v]);
    }
}

/* `at` is the group's place among the panel's scales. */
HS_INLINE void add_group(const hs_block_tile *tile, size_t at, const hs_row_group *rows, tile_sums sums,
                         tile_totals totals, const hs_row_form form, const int bits, const int height)
{
    hs_vf scales[VECTORS];
    tile_totals reals;

    UNROLL_ALL
    for (int row = 0; row < height; row++) {
        HS_UNROLL
        for (int v = 0; v < VECTORS; v++)
            reals[row][v] =
                sum_of_group(sums, row, v, hs_splat_word((uint32_t)rows[row].start), form, height);
    }
    if (form != HS_FLOAT_ROWS && tile->layout->zero_type)
        move_zeros(tile, at, rows, reals, bits, height);
    HS_UNROLL
    for (size_t v = 0; v < VECTORS; v++)
        scales[v] = load_numbers(tile->layout->scale_type, tile->panel, at + v * HS_LANES);
    UNROLL_ALL
    for (int row = 0; row < height; row++) {
        /* The totals of a tall tile stay in memory, and leave the registers to the sums. */
        if (height == TALLEST)
            __asm__ volatile("" : : "r"(totals) : "memory");
        HS_UNROLL
        for (int v = 0; v < VECTORS; v++)
            totals[row][v] = form == HS_FLOAT_ROWS ? hs_fma(reals[row][v], scales[v], totals[row][v])
                                                   : hs_fma(reals[row][v] * scales[v],
                                                            hs_splat(rows[row].scale), totals[row][v]);
    }
}

static __attribute__((noinline)) void store(const hs_block_tile *tile, tile_totals totals)
{
    const hs_finish finish = tile->finish;
    const size_t columns = tile->columns, stride = tile->y_stride;
    const float *offsets = tile->row_offsets, *sums = (const float *)(tile->panel + tile->parts.sums_at);
    float *y = tile->y;

    for (unsigned rows = tile->stored_rows; rows; rows &= rows - 1) {
        const size_t row = (size_t)__builtin_ctz(rows);

        for (size_t v = 0; v < VECTORS && offsets; v++)
            totals[row][v] += offsets[row] * hs_load_all(sums + v * HS_LANES);
        HS_EACH_VECTOR(columns, hs_store_first(y + row * stride + at, n,
                                               hs_finish_sum(&finish, totals[row][at / HS_LANES], at,
                                                             row * stride + at, n)));
    }
}

HS_INLINE void multiply(const hs_block_tile *tile, const hs_row_form form, const int bits, const int height)
{
    const size_t chunks = tile->layout->group / HS_BLOCK_CHUNK, step = tile->prefetch_step;
    const size_t zero_type = tile->layout->zero_type;
    const int chunk_words = HS_BLOCK_CHUNK * bits / 32 * WIDTH;
    const int lines = height == TALLEST ? 1 : chunk_words * 4 * 5 / 4 / 64 + (chunk_words * 4 < 256);
    const float middle = (float)(1 << (bits - 1));
    const uint32_t *words = (const uint32_t *)(tile->panel + tile->parts.codes_at);
    const char *a = tile->a;
    uintptr_t prefetch = tile->prefetch;
    tile_totals totals;

    UNROLL_ALL
    for (int row = 0; row < height; row++)
        totals[row][0] = totals[row][1] = (hs_vf){0};
    for (size_t at = 0; at < tile->parts.groups * WIDTH; at += WIDTH) {
        const hs_row_group *rows = (const hs_row_group *)a;
        const bool starts = form != HS_FLOAT_ROWS && !has_short_sums(form) && !centres_codes(form, bits);
        const char *zeros_at = tile->panel + tile->parts.zeros_at;
        hs_vf zeros[VECTORS];
        tile_sums sums;
        size_t left = chunks;

        UNROLL_ALL
        for (int row = 0; row < HS_MAX(height, 2); row++)
            sums[row][0] = sums[row][1] =
                hs_splat_word(starts && row < height ? (uint32_t)rows[row].start : 0);
        HS_UNROLL
        for (int v = 0; v < VECTORS; v++)
            zeros[v] = zero_type && form == HS_FLOAT_ROWS
                           ? load_numbers(zero_type, zeros_at, at + (size_t)v * HS_LANES)
                           : hs_splat(middle);
        a += (size_t)height * sizeof *rows;
        do {
            UNROLL_ALL
            for (int line = 0; line < lines; line++)
                hs_prefetch_far(prefetch + (size_t)line * 64);
            add_chunk(words, a, zeros, sums, form, bits, height);
            prefetch += step;
            words += chunk_words;
            a += (height * HS_BLOCK_CHUNK) << form;
        } while (--left > 0);
        add_group(tile, at, rows, sums, totals, form, bits, height);
    }
    store(tile, totals);
}

/* A function for each, so that each gets its own registers. */
#define TILE(form, bits, name, height)                                                                       \
    static void form##_##bits##_##name(const hs_block_tile *tile)                                            \
    {                                                                                                        \
        multiply(tile, HS_##form##_ROWS, bits, height);                                                      \
    }
#define TILES(form, bits)                                                                                    \
    TILE(form, bits, one, 1) TILE(form, bits, middle, MIDDLE) TILE(form, bits, tall, TALLEST)
#define NAMES(form, bits)                                                                                    \
    [HS_##form##_ROWS][(bits) / 8] = {form##_##bits##_one, form##_##bits##_middle, form##_##bits##_tall}

#if defined(__AVX2__) || defined(__ARM_FEATURE_DOTPROD)
#define MULTIPLIES_BYTES
ROW(BYTE)
TILES(BYTE, 4)
#if !HAS_SHORT_SUMS
TILES(BYTE, 8)
#endif
#endif
TILES(SHORT, 4)
TILES(SHORT, 8)
TILES(FLOAT, 4)
TILES(FLOAT, 8)

const hs_block_loops HS_LOOPS(blocks) = {
    .width = WIDTH,
    .heights = {1, MIDDLE, TALLEST},
    .longest_byte_group = HAS_SHORT_SUMS ? 32 : HS_LONGEST_GROUP,
    .most_short_rows = HS_SIGNS_A ? 1 : SIZE_MAX,
    .copy_row =
        {
#ifdef MULTIPLIES_BYTES
            [HS_BYTE_ROWS] = copy_BYTE,
#endif
            [HS_SHORT_ROWS] = copy_SHORT,
            [HS_FLOAT_ROWS] = copy_FLOAT},
    .tile =
        {
#ifdef MULTIPLIES_BYTES
            NAMES(BYTE, 4),
#if !HAS_SHORT_SUMS
            NAMES(BYTE, 8),
#endif
#endif
            NAMES(SHORT, 4), NAMES(SHORT, 8), NAMES(FLOAT, 4), NAMES(FLOAT, 8)},
};
