/* winograd.c - the transforms of Winograd's F(4x4, 3x3), with the channels across the lanes. */
#include "engine/kernels/vector/simd.h"
#include "engine/kernels/winograd_isa.h"

enum {
    PATCH = HS_WINOGRAD_PATCH,
    TILE = HS_WINOGRAD_TILE,
    GROUP = HS_WINOGRAD_GROUP,
    SPAN = HS_REGISTERS == 32 ? PATCH : PATCH / 2, /* points of a row whose sums fit in registers */
};

static const float a = HS_WINOGRAD_A, b = HS_WINOGRAD_B;

/* Along one axis; `step` is the distance between elements of `d` and of `out`. */
HS_INLINE void spread(const hs_vf *d, hs_vf *out, const int step)
{
    const hs_vf d0 = d[0], d1 = d[step], d2 = d[2 * step], d3 = d[3 * step], d4 = d[4 * step],
                d5 = d[5 * step];
    const hs_vf product = hs_splat(a * a * b * b), sum = hs_splat(-(a * a + b * b));
    const hs_vf even_a = hs_fma(hs_splat(-b * b), d2, d4), odd_a = hs_fma(hs_splat(-b * b), d1, d3);
    const hs_vf even_b = hs_fma(hs_splat(-a * a), d2, d4), odd_b = hs_fma(hs_splat(-a * a), d1, d3);

    out[0] = hs_fma(product, d0, hs_fma(sum, d2, d4));
    out[step] = hs_fma(hs_splat(a), odd_a, even_a);
    out[2 * step] = hs_fma(hs_splat(-a), odd_a, even_a);
    out[3 * step] = hs_fma(hs_splat(b), odd_b, even_b);
    out[4 * step] = hs_fma(hs_splat(-b), odd_b, even_b);
    out[5 * step] = hs_fma(product, d1, hs_fma(sum, d3, d5));
}

HS_INLINE void collect(const hs_vf *m, hs_vf *out, const int step)
{
    const hs_vf even_a = m[step] + m[2 * step], odd_a = m[step] - m[2 * step];
    const hs_vf even_b = m[3 * step] + m[4 * step], odd_b = m[3 * step] - m[4 * step];

    out[0] = m[0] + even_a + even_b;
    out[step] = hs_fma(hs_splat(a), odd_a, b * odd_b);
    out[2 * step] = hs_fma(hs_splat(a * a), even_a, b * b * even_b);
    out[3 * step] = hs_fma(hs_splat(a * a * a), odd_a, hs_fma(hs_splat(b * b * b), odd_b, m[5 * step]));
}

HS_INLINE void transform_input_vector(const float *const *pixels, size_t channel, size_t lanes, float *out,
                                      size_t stride)
{
    hs_vf patch[PATCH * PATCH];

    for (int column = 0; column < PATCH; column++) {
        HS_UNROLL
        for (int row = 0; row < PATCH; row++)
            patch[row * PATCH + column] = hs_load_first(pixels[row * PATCH + column] + channel, lanes);
        spread(patch + column, patch + column, PATCH);
    }
    for (int row = 0; row < PATCH; row++) {
        hs_vf line[PATCH];

        spread(patch + row * PATCH, line, 1);
        HS_UNROLL
        for (int column = 0; column < PATCH; column++)
            hs_store_first(out + (size_t)(row * PATCH + column) * stride, lanes, line[column]);
    }
}

static void transform_input(const float *const *pixels, size_t channels, hs_winograd_points out)
{
    HS_EACH_VECTOR(channels, transform_input_vector(
                                 pixels, at, n, out.data + at / HS_LANES * out.vector_stride, out.stride));
}

/* The three columns of a filter, each as a polynomial at the row's point. */
HS_INLINE void load_filter_row(const float *filter, const int row, hs_vf *out)
{
    const hs_vf p = hs_splat((float)hs_winograd_point(row));

    HS_UNROLL
    for (int column = 0; column < 3; column++) {
        const float *top = filter + column * HS_LANES;

        if (row == 0 || row == PATCH - 1)
            out[column] = hs_load_all(top + (row == 0 ? 0 : 6 * HS_LANES));
        else
            out[column] = hs_fma(hs_fma(hs_load_all(top + 6 * HS_LANES), p, hs_load_all(top + 3 * HS_LANES)),
                                 p, hs_load_all(top));
    }
}

/* Opposite points share the even terms. */
HS_INLINE hs_vf at_point(const hs_vf *g, const int point)
{
    const float p = (float)hs_winograd_point(point);

    if (point == 0 || point == PATCH - 1)
        return g[point == 0 ? 0 : 2];
    return hs_fma(g[1], hs_splat(p), hs_fma(g[2], hs_splat(p * p), g[0]));
}

HS_INLINE void multiply_span(const hs_winograd_group *group, const int row, const int first)
{
    const size_t passes = HS_WINOGRAD_POINTS / SPAN, at = (size_t)(row * PATCH + first) * GROUP * HS_LANES;
    const size_t step = 9 * sizeof(hs_vf) / passes / group->prefetch_parts, channels = group->channels;
    const float *patches = group->patches + at, *filter = group->filters;
    uintptr_t prefetch = group->prefetch + (size_t)(row * PATCH + first) / SPAN * channels * step;
    hs_vf sums[SPAN][GROUP] = {0};

    for (size_t done = 0; done < channels;
         done += HS_LANES, patches += HS_WINOGRAD_POINTS * GROUP * HS_LANES) {
        for (const float *x = patches; x < patches + HS_MIN(channels - done, HS_LANES); x++) {
            hs_vf g[3];

            hs_prefetch_far(prefetch);
            if (9 * sizeof(hs_vf) / passes > 64)
                hs_prefetch_far(prefetch + step / 2);
            prefetch += step;
            load_filter_row(filter, row, g);
            filter += 9 * HS_LANES;
            HS_UNROLL
            for (int i = 0; i < SPAN; i++) {
                const hs_vf weights = at_point(g, first + i);

                HS_UNROLL
                for (int tile = 0; tile < GROUP; tile++)
                    sums[i][tile] =
                        hs_fma(hs_splat(x[(i * GROUP + tile) * HS_LANES]), weights, sums[i][tile]);
            }
        }
    }

    float *products = group->products + at;

    HS_UNROLL
    for (int i = 0; i < SPAN; i++) {
        HS_UNROLL
        for (int tile = 0; tile < GROUP; tile++)
            hs_store_all(products + (i * GROUP + tile) * HS_LANES,
                         sums[i][tile] * (float)(hs_winograd_scale(row) * hs_winograd_scale(first + i)));
    }
}

static void multiply_group(const hs_winograd_group *group)
{
    HS_UNROLL
    for (int row = 0; row < PATCH; row++) {
        HS_UNROLL
        for (int first = 0; first < PATCH; first += SPAN)
            multiply_span(group, row, first);
    }
}

HS_INLINE void store_row(const hs_winograd_output *tile, size_t row, const hs_vf *sums, size_t channel,
                         size_t lanes)
{
    HS_UNROLL
    for (size_t column = 0; column < TILE; column++) {
        const size_t at = row * tile->y_stride + column * tile->y_step + channel;

        if (column < tile->columns)
            hs_store_first(tile->y + at, lanes,
                           hs_finish_sum(&tile->finish, sums[column], channel, at, lanes));
    }
}

HS_INLINE bool transform_output_vector(const hs_winograd_output *tile, size_t channel, size_t lanes)
{
    hs_vf patch[TILE * PATCH], sums[TILE][TILE];

    for (int column = 0; column < PATCH; column++) {
        hs_vf line[PATCH];

        HS_UNROLL
        for (int row = 0; row < PATCH; row++)
            line[row] = hs_load_first(
                tile->products + (size_t)(row * PATCH + column) * tile->stride + channel, lanes);
        collect(line, line, 1);
        HS_UNROLL
        for (int row = 0; row < TILE; row++)
            patch[row * PATCH + column] = line[row];
    }
    HS_UNROLL
    for (int row = 0; row < TILE; row++)
        collect(patch + row * PATCH, sums[row], 1);
    /* Every product has a part in some corner. Nothing is stored yet, since y may hold the residual. */
    if (!hs_all_finite(sums[0][0] + sums[0][TILE - 1] + (sums[TILE - 1][0] + sums[TILE - 1][TILE - 1])))
        return false;
    HS_UNROLL
    for (size_t row = 0; row < TILE; row++)
        if (row < tile->rows)
            store_row(tile, row, sums[row], channel, lanes);
    return true;
}

static size_t transform_output(const hs_winograd_output *given)
{
    const hs_winograd_output tile = *given; /* a copy, because a vector store may alias anything */

    HS_EACH_VECTOR(tile.channels, if (!transform_output_vector(&tile, at, n)) return at);
    return tile.channels;
}

static void convolve_row(const float *const *pixels, size_t depth, const float *filter, hs_vf *out)
{
    hs_vf sums[TILE] = {0};

    for (size_t k = 0; k < depth; k++) {
        for (int down = 0; down < 3; down++) {
            HS_UNROLL
            for (int across = 0; across < 3; across++, filter += HS_LANES) {
                HS_UNROLL
                for (int column = 0; column < TILE; column++)
                    sums[column] = hs_fma(hs_splat(pixels[down * PATCH + across + column][k]),
                                          hs_load_all(filter), sums[column]);
            }
        }
    }
    memcpy(out, sums, sizeof sums);
}

static void convolve(const hs_winograd_output *tile, size_t done, const float *const *pixels, size_t depth,
                     const float *filters)
{
    for (size_t channel = done; channel < tile->channels; channel += HS_LANES) {
        for (size_t row = 0; row < tile->rows; row++) {
            hs_vf sums[TILE];

            convolve_row(pixels + row * PATCH, depth, filters + channel * depth * 3 * 3, sums);
            store_row(tile, row, sums, channel, HS_MIN(tile->channels - channel, HS_LANES));
        }
    }
}

const hs_winograd_loops HS_LOOPS(winograd) = {.transform_input = transform_input,
                                              .multiply_group = multiply_group,
                                              .transform_output = transform_output,
                                              .convolve = convolve};
