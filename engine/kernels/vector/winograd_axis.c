/* winograd_axis.c - the transforms of Winograd's F(4, r) along one axis.
 *
 * The points are pairs of opposite numbers, then zero if their count is even, then infinity. */
#include "engine/kernels/vector/simd.h"
#include "engine/kernels/winograd_axis_isa.h"

enum {
    TILE = HS_WINOGRAD_TILE,
    MOST_POINTS = HS_MOST_CHUNK_TAPS + TILE - 1,
    MOST_PAIRS = (MOST_POINTS - 1) / 2,
};

HS_INLINE int count_pairs(const int points)
{
    return (points - 1) / 2;
}

HS_INLINE int count_zeros(const int points)
{
    return (points - 1) % 2;
}

HS_INLINE float position(const int points, const int pair)
{
    if (count_pairs(points) == 2)
        return pair == 0 ? HS_WINOGRAD_A : HS_WINOGRAD_B;
    return pair == 0 ? 0.5f : pair == 1 ? 1 : 2;
}

HS_INLINE float square(float x)
{
    return x * x;
}

/* The product of x^2 - p^2 over the pairs other than `skipped`. */
HS_INLINE double distances(const int points, const int skipped, double x)
{
    double product = 1;

    HS_UNROLL
    for (int pair = 0; pair < count_pairs(points); pair++)
        product *= pair == skipped ? 1 : x * x - square(position(points, pair));
    return product;
}

/* The same polynomial, with d[k] in the place of each x^k. */
HS_INLINE hs_vf apply_distances(const int points, const int skipped, const hs_vf *d)
{
    int degree = count_pairs(points) - (skipped >= 0);
    hs_vf terms[MOST_PAIRS + 1];

    HS_UNROLL
    for (int i = 0; i <= degree; i++)
        terms[i] = d[2 * i];
    HS_UNROLL
    for (int pair = 0; pair < count_pairs(points); pair++) {
        if (pair == skipped)
            continue;
        HS_UNROLL
        for (int i = 0; i < degree; i++)
            terms[i] = hs_fma(hs_splat(-square(position(points, pair))), terms[i], terms[i + 1]);
        degree--;
    }
    return terms[0];
}

HS_INLINE void spread_input(const int points, const hs_vf *d, hs_vf *out)
{
    const int zeros = count_zeros(points);

    HS_UNROLL
    for (int pair = 0; pair < count_pairs(points); pair++) {
        const hs_vf even = apply_distances(points, pair, d + zeros + 1);
        const hs_vf odd = apply_distances(points, pair, d + zeros);

        out[2 * pair] = hs_fma(hs_splat(position(points, pair)), odd, even);
        out[2 * pair + 1] = hs_fma(hs_splat(-position(points, pair)), odd, even);
    }
    if (zeros)
        out[points - 2] = apply_distances(points, -1, d);
    out[points - 1] = apply_distances(points, -1, d + zeros);
}

/* The filter's polynomial at each point, over the product of that point's distances from the others. */
HS_INLINE void spread_filter(const int points, const hs_vf *g, hs_vf *out)
{
    const int taps = points - TILE + 1, zeros = count_zeros(points);

    HS_UNROLL
    for (int point = 0; point < 2 * count_pairs(points); point++) {
        const float p = position(points, point / 2) * (point % 2 ? -1.0f : 1.0f);
        hs_vf sum = g[taps - 1];

        HS_UNROLL
        for (int tap = taps - 2; tap >= 0; tap--)
            sum = hs_fma(sum, hs_splat(p), g[tap]);
        out[point] = sum * (float)(1 / (2 * p * (zeros ? p : 1) * distances(points, point / 2, p)));
    }
    if (zeros)
        out[points - 2] = g[0] * (float)(1 / distances(points, -1, 0));
    out[points - 1] = g[taps - 1];
}

HS_INLINE void transform_vector(const hs_axis_transform *t, const int points, const bool is_filter,
                                const float *x, float *out, size_t lanes)
{
    const size_t runs = (size_t)(is_filter ? points - TILE + 1 : points);
    hs_vf given[MOST_POINTS], made[MOST_POINTS];

    HS_UNROLL
    for (size_t i = 0; i < runs; i++)
        given[i] = is_filter && i >= t->taps ? hs_splat(0) : hs_load_first(x + i * t->x_step, lanes);
    if (is_filter)
        spread_filter(points, given, made);
    else
        spread_input(points, given, made);
    HS_UNROLL
    for (size_t point = 0; point < (size_t)points; point++)
        hs_store_first(out + point * t->point_stride, lanes, made[point]);
}

HS_INLINE void transform(const hs_axis_transform *given, const int points, const bool is_filter)
{
    const hs_axis_transform t = *given; /* a copy, because a vector store may alias anything */

    for (size_t i = 0; i < t.count; i++) {
        const float *x = t.x + t.x_at[i];
        float *out = t.out + i * t.out_step;

        HS_EACH_VECTOR(t.length, transform_vector(&t, points, is_filter, x + at, out + at, n));
    }
}

HS_INLINE void collect(const int points, const hs_vf *m, hs_vf *out)
{
    HS_UNROLL
    for (int pair = 0; pair < count_pairs(points); pair++) {
        const hs_vf parts[] = {m[2 * pair] + m[2 * pair + 1], m[2 * pair] - m[2 * pair + 1]};
        float power = 1;

        HS_UNROLL
        for (int line = 0; line < TILE; line++, power *= position(points, pair))
            out[line] =
                pair == 0 ? parts[line % 2] * power : hs_fma(hs_splat(power), parts[line % 2], out[line]);
    }
    if (count_zeros(points))
        out[0] += m[points - 2];
    out[TILE - 1] += m[points - 1];
}

/* Gives zeros if the sums are finite. */
HS_INLINE hs_vf finish_vector(const hs_axis_output *o, const int points, const float *products,
                              hs_tile_pixels to, size_t channel, size_t lanes)
{
    hs_vf m[MOST_POINTS], sums[TILE];

    HS_UNROLL
    for (size_t point = 0; point < (size_t)points; point++)
        m[point] = hs_load_first(products + point * o->point_stride + channel, lanes);
    collect(points, m, sums);
    HS_UNROLL
    for (size_t line = 0; line < TILE; line++) {
        const size_t at = to.y_at + line * o->y_step + channel;

        if (line < to.lines)
            hs_store_first(o->y + at, lanes, hs_finish_sum(&o->finish, sums[line], channel, at, lanes));
    }
    return (sums[0] + sums[1] + (sums[2] + sums[3])) * 0;
}

HS_INLINE bool finish(const hs_axis_output *given, const int points)
{
    const hs_axis_output o = *given; /* a copy, because a vector store may alias anything */
    hs_vf witness = {0};

    for (size_t row = 0; row < o.rows; row++) {
        const float *products = o.products + row * o.channels;
        const hs_tile_pixels to = o.pixels[row];

        HS_EACH_VECTOR(o.channels, witness += finish_vector(&o, points, products, to, at, n));
    }
    return hs_all_finite(witness);
}

#define FORM(points)                                                                                         \
    static void filters_##points(const hs_axis_transform *filters)                                           \
    {                                                                                                        \
        transform(filters, points, true);                                                                    \
    }                                                                                                        \
    static void input_##points(const hs_axis_transform *lines)                                               \
    {                                                                                                        \
        transform(lines, points, false);                                                                     \
    }                                                                                                        \
    static bool output_##points(const hs_axis_output *output)                                                \
    {                                                                                                        \
        return finish(output, points);                                                                       \
    }
#define FORM_ENTRY(points) {filters_##points, input_##points, output_##points},
#define EACH_FORM(X) X(5) X(6) X(7) X(8)

EACH_FORM(FORM)

const hs_winograd_axis_loops HS_LOOPS(winograd_axis)[] = {EACH_FORM(FORM_ENTRY)};
