/* search.c - ArgMax, and the overlap test of non-maximum suppression. */
#include "engine/kernels/search_isa.h"
#include "engine/kernels/vector/simd.h"

/* A bit for each lane in which a >= b. */
HS_INLINE unsigned at_least(hs_vf a, hs_vf b)
{
#if defined(__AVX512F__)
    return _mm512_cmp_ps_mask(a, b, _CMP_GE_OQ);
#elif defined(HS_X86)
    return (unsigned)HS_X86(movemask)((hs_vf)(a >= b));
#else
    const hs_vi bits = (a >= b) & (hs_vi){1, 2, 4, 8};

    return (unsigned)(bits[0] | bits[1] | bits[2] | bits[3]);
#endif
}

HS_INLINE bool has_nan(hs_vf x)
{
    return at_least(x, x) != (1u << HS_LANES) - 1;
}

/* The greatest lane, in every lane. */
HS_INLINE hs_vf spread_maximum(hs_vf x)
{
    HS_UNROLL
    for (int distance = HS_LANES / 2; distance > 0; distance /= 2)
        x = hs_max(x, hs_permute(x, hs_lane_numbers() ^ distance));
    return x;
}

/* The least is found as the greatest of the negated elements. */
HS_INLINE hs_vi sign_flip(const hs_arg_search *s)
{
    return (hs_vi)hs_splat(s->finds_least ? -0.0f : 0.0f);
}

HS_INLINE hs_vf load_flipped(const float *x, size_t count, hs_vi flip)
{
    return (hs_vf)((hs_vi)hs_load_first(x, count) ^ flip);
}

/* The last vector of a row overlaps the one before. A row shorter than a vector has `lanes` of them. Sums
 * show a NaN, and wrongly so only if infinities cancel. */
HS_INLINE int64_t arg_of_row(const hs_arg_search *s, const float *x, size_t lanes, hs_vi flip, hs_vf *sums)
{
    const size_t last = s->length - lanes;
    const hs_vf tail = load_flipped(x + last, lanes, flip);
    hs_vf most = lanes == HS_LANES ? tail : hs_select(hs_first_lanes(lanes), tail, hs_splat(-INFINITY));
    hs_vf other = most, sum = tail;
    size_t at = 0;

    for (; at + HS_LANES < last; at += 2 * (size_t)HS_LANES) {
        const hs_vf a = load_flipped(x + at, HS_LANES, flip),
                    b = load_flipped(x + at + HS_LANES, HS_LANES, flip);

        most = hs_max(most, a);
        other = hs_max(other, b);
        sum += a + b;
    }
    if (at < last) {
        const hs_vf a = load_flipped(x + at, HS_LANES, flip);

        most = hs_max(most, a);
        sum += a;
    }
    *sums += sum;
    most = spread_maximum(hs_max(most, other));

    /* Up to 64 elements are looked at with no branch on the data. */
    const size_t chunks = (s->length + 63) / 64;

    for (size_t i = 0; i < chunks; i++) {
        const size_t first = HS_MIN((s->last_of_ties ? chunks - 1 - i : i) * 64, last);
        const size_t end = HS_MIN(first + 64, s->length) - lanes;
        uint64_t bits = (uint64_t)(at_least(load_flipped(x + end, lanes, flip), most) & ((1u << lanes) - 1))
                        << (end - first);

        for (at = first; at < end; at += HS_LANES)
            bits |= (uint64_t)at_least(load_flipped(x + at, HS_LANES, flip), most) << (at - first);
        if (bits)
            return (int64_t)first + (s->last_of_ties ? 63 - __builtin_clzll(bits) : __builtin_ctzll(bits));
    }
    return 0;
}

static bool arg_of_rows(const hs_arg_search *given)
{
    const hs_arg_search s = *given;
    const hs_vi flip = sign_flip(&s);
    hs_vf sums = hs_splat(0);

    for (size_t row = 0; row < s.fibers && s.length >= HS_LANES; row++)
        s.y[row] = arg_of_row(&s, s.x + row * s.fiber_stride, HS_LANES, flip, &sums);
    for (size_t row = 0; row < s.fibers && s.length < HS_LANES; row++)
        s.y[row] = arg_of_row(&s, s.x + row * s.fiber_stride, s.length, flip, &sums);
    return !has_nan(sums);
}

/* A band of columns is read a row at a time, which the CPU's prefetcher can follow. */
static bool arg_of_columns(const hs_arg_search *given)
{
    enum {
        BAND = 512
    };
    const hs_arg_search s = *given;
    const hs_vi flip = sign_flip(&s);
    hs_vf most[BAND / HS_LANES], places[BAND / HS_LANES];
    hs_vi is_number = hs_first_lanes(HS_LANES);

    for (size_t column = 0; column < s.fibers; column += BAND) {
        const size_t width = HS_MIN(s.fibers - column, BAND);

        for (size_t i = 0; i < s.length; i++) {
            const size_t row = s.last_of_ties ? s.length - 1 - i : i;
            const float *x = s.x + row * s.stride + column;
            const hs_vf place = (hs_vf)((hs_vi){0} + (int32_t)row);

            HS_EACH_VECTOR(width, const size_t v = at / HS_LANES;
                           const hs_vf a = load_flipped(x + at, n, flip); is_number &= hs_abs(a) <= INFINITY;
                           places[v] = i == 0 ? place : hs_select(a > most[v], place, places[v]);
                           most[v] = i == 0 ? a : hs_max(a, most[v]));
        }
#pragma omp simd
        for (size_t i = 0; i < width; i++) {
            int32_t place;

            memcpy(&place, (const char *)places + i * sizeof place, sizeof place);
            s.y[column + i] = place;
        }
    }
    return !has_nan((hs_vf)~is_number);
}

/* A product rules out nearly every pair, and spares the division. Rounding cannot make it rule out too much.
 */
static bool overlaps_any(const hs_box *given, const hs_box_group *kept, size_t count, float limit)
{
    const hs_box box = *given;
    const hs_vf least = hs_splat(0x1p-149f);

    for (size_t i = 0; i < count; i += HS_LANES) {
        const hs_box_group *group = &kept[i / HS_GROUP_BOXES];
        const size_t at = i % HS_GROUP_BOXES;
        hs_vf sides[2];

        HS_UNROLL
        for (int k = 0; k < 2; k++)
            sides[k] = hs_min(hs_splat(box.high[k]), hs_load_all(group->high[k] + at)) -
                       hs_max(hs_splat(box.low[k]), hs_load_all(group->low[k] + at));

        const hs_vf shared = hs_max(hs_splat(0), sides[0]) * sides[1];
        const hs_vf both = box.area + hs_load_all(group->area + at) - shared;

        for (unsigned near = at_least(shared, hs_max(both * limit, least)); near; near &= near - 1)
            if (shared[__builtin_ctz(near)] / both[__builtin_ctz(near)] > limit)
                return true;
    }
    return false;
}

const hs_search_loops HS_LOOPS(search) = {
    .arg_of_rows = arg_of_rows, .arg_of_columns = arg_of_columns, .overlaps_any = overlaps_any};
