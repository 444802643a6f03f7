/* winograd.c - the transforms of Winograd's F(4x4, 3x3), with the channels across the lanes. */
#include "engine/kernels/vector/halves.h"
#include "engine/kernels/winograd_axis_isa.h"

enum {
    PATCH = HS_WINOGRAD_PATCH,
    TILE = HS_WINOGRAD_TILE,
    STRIP = HS_WINOGRAD_STRIP,
    MOST_ROWS = 2 * HS_WINOGRAD_LEAST_TILES, /* tiles whose sums are in registers at once */
    SLICE = 512 / HS_LANES, /* channels for which one row of transformed filters stays in the first cache */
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

HS_INLINE hs_vf load_weights(const void *filters, size_t at, const hs_dtype half_type)
{
    return half_type ? hs_widen_halves(half_type, *(const hs_vh *)((const uint16_t *)filters + at))
                     : hs_load_all((const float *)filters + at);
}

/* The three columns of the filter at `at`, each as a polynomial at the row's point. */
HS_INLINE void load_filter_row(const void *filters, size_t at, const hs_dtype type, const int row, hs_vf *out)
{
    const hs_vf p = hs_splat((float)hs_winograd_point(row));

    HS_UNROLL
    for (int column = 0; column < 3; column++, at += HS_LANES) {
        const hs_vf top = load_weights(filters, at, type),
                    bottom = load_weights(filters, at + 6 * HS_LANES, type);

        if (row == 0 || row == PATCH - 1)
            out[column] = row == 0 ? top : bottom;
        else
            out[column] = hs_fma(hs_fma(bottom, p, load_weights(filters, at + 3 * HS_LANES, type)), p, top);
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

typedef hs_vf filter_slice[SLICE][STRIP];

/* A slice of the channels. */
typedef struct slice {
    hs_winograd_strip strip; /* from the slice on, with its number of channels */
    bool resumes;
} slice;

HS_INLINE void transform_filters(const hs_winograd_strip *strip, const hs_dtype type, const int row,
                                 filter_slice *out)
{
    const void *filters = strip->filters.data;
    const size_t channels = strip->channels, stride = strip->filter_stride;

    for (size_t k = 0; k < channels; k++) {
        HS_UNROLL
        for (size_t v = 0; v < STRIP; v++) {
            hs_vf g[3];

            load_filter_row(filters, k * 9 * HS_LANES + v * stride, type, row, g);
            HS_UNROLL
            for (int point = 0; point < PATCH; point++)
                out[point][k][v] = at_point(g, point);
        }
    }
}

/* Some tiles at one point. */
typedef struct part {
    const float *patches;
    const hs_vf *filters;
    float *products;
    float scale;
} part;

HS_INLINE void add_channel(const float *x, const hs_vf *filters, hs_vf sums[][STRIP], const int rows)
{
    hs_vf left = filters[0], right = filters[1];

    HS_KEEP_IN_REGISTER(left);
    HS_KEEP_IN_REGISTER(right);
    HS_UNROLL
    for (int row = 0; row < rows; row++) {
        const hs_vf element = hs_splat(x[row * HS_LANES]);

        sums[row][0] = hs_fma(element, left, sums[row][0]);
        sums[row][1] = hs_fma(element, right, sums[row][1]);
    }
}

HS_INLINE void multiply_part(const slice *s, const part *p, const int rows)
{
    const size_t channels = s->strip.channels, step = s->strip.tiles * HS_LANES;
    const size_t ahead = s->strip.patch_stride * sizeof(float);
    const float *x = p->patches;
    const hs_vf *filters = p->filters;
    float *products = p->products;
    hs_vf sums[MOST_ROWS][STRIP] = {0};

    for (size_t done = 0; done < channels; done += HS_LANES, x += step) {
        const size_t count = HS_MIN(channels - done, HS_LANES);

        HS_UNROLL
        for (size_t at = 0; at < (size_t)rows * sizeof(hs_vf); at += 64)
            hs_prefetch_far((uintptr_t)x + ahead + at);
        if (count == HS_LANES) {
#pragma GCC unroll 4
            for (size_t k = 0; k < HS_LANES; k++, filters += STRIP)
                add_channel(x + k, filters, sums, rows);
        } else {
            for (size_t k = 0; k < count; k++, filters += STRIP)
                add_channel(x + k, filters, sums, rows);
        }
    }

    const hs_vf scale = hs_splat(p->scale);
    const bool resumes = s->resumes;

    HS_UNROLL
    for (int row = 0; row < rows; row++) {
        HS_UNROLL
        for (int v = 0; v < STRIP; v++, products += HS_LANES)
            hs_store_all(products,
                         resumes ? hs_fma(sums[row][v], scale, hs_load_all(products)) : sums[row][v] * scale);
    }
}

/* The parts share the tiles evenly, since a short one cannot keep the multipliers busy. */
static __attribute__((noinline)) void multiply_point(const slice *s, part p)
{
    for (size_t left = s->strip.tiles, rows; left > 0; left -= rows) {
        rows = left <= MOST_ROWS ? left : left < 2 * MOST_ROWS ? (left + 1) / 2 : MOST_ROWS;
        if (rows == 6)
            multiply_part(s, &p, 6);
        else if (rows == 5)
            multiply_part(s, &p, 5);
        else if (rows == 4)
            multiply_part(s, &p, 4);
        else
            multiply_part(s, &p, 3);
        p.patches += rows * HS_LANES;
        p.products += rows * STRIP * HS_LANES;
    }
}

static size_t weight_size(hs_filters filters)
{
    return filters.half_type ? sizeof(uint16_t) : sizeof(float);
}

/* `next` is the first vector of the filters that the next slice will read. */
static void multiply_slice(const slice *s, uintptr_t next)
{
    const hs_dtype type = s->strip.filters.half_type;
    const size_t size = weight_size(s->strip.filters),
                 share = 9 * SLICE * HS_LANES * size / HS_WINOGRAD_POINTS;
    filter_slice filters[PATCH];
    float scales[PATCH];

    HS_UNROLL
    for (int point = 0; point < PATCH; point++)
        scales[point] = (float)hs_winograd_scale(point);
    HS_UNROLL
    for (int row = 0; row < PATCH; row++) {
        if (type == HS_F16)
            transform_filters(&s->strip, HS_F16, row, filters);
        else if (type == HS_BF16)
            transform_filters(&s->strip, HS_BF16, row, filters);
        else
            transform_filters(&s->strip, HS_NO_DTYPE, row, filters);
#pragma GCC unroll 1
        for (size_t column = 0; column < PATCH; column++) {
            const size_t point = (size_t)row * PATCH + column;

            for (const uintptr_t end = next + share; next < end; next += 64) {
                hs_prefetch_far(next);
                hs_prefetch_far(next + s->strip.filter_stride * size);
            }
            multiply_point(s, (part){.patches = s->strip.patches + point * s->strip.patch_stride,
                                     .filters = filters[column][0],
                                     .products = s->strip.products + point * s->strip.product_stride,
                                     .scale = scales[row] * scales[column]});
        }
    }
}

static void multiply_strip(const hs_winograd_strip *strip)
{
    const size_t size = weight_size(strip->filters);
    slice s = {.strip = *strip};

    for (size_t done = 0; done < strip->channels; done += SLICE) {
        const bool is_last = done + SLICE >= strip->channels;

        s.strip.channels = HS_MIN(strip->channels - done, SLICE);
        s.strip.patches = strip->patches + done * strip->tiles;
        s.strip.filters.data = (const char *)strip->filters.data + done * 9 * HS_LANES * size;
        s.resumes = done > 0;
        multiply_slice(&s,
                       (uintptr_t)s.strip.filters.data +
                           (s.strip.channels * 9 * HS_LANES + (is_last ? strip->filter_stride : 0)) * size);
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

static void convolve_row(const float *const *pixels, size_t depth, hs_filters filters, size_t at, hs_vf *out)
{
    hs_vf sums[TILE] = {0};

    for (size_t k = 0; k < depth; k++) {
        for (int down = 0; down < 3; down++) {
            HS_UNROLL
            for (int across = 0; across < 3; across++, at += HS_LANES) {
                const hs_vf weights = load_weights(filters.data, at, filters.half_type);

                HS_UNROLL
                for (int column = 0; column < TILE; column++)
                    sums[column] =
                        hs_fma(hs_splat(pixels[down * PATCH + across + column][k]), weights, sums[column]);
            }
        }
    }
    memcpy(out, sums, sizeof sums);
}

static void convolve(const hs_winograd_output *tile, size_t done, const float *const *pixels, size_t depth,
                     hs_filters filters)
{
    for (size_t channel = done; channel < tile->channels; channel += HS_LANES) {
        for (size_t row = 0; row < tile->rows; row++) {
            hs_vf sums[TILE];

            convolve_row(pixels + row * PATCH, depth, filters, channel * depth * 3 * 3, sums);
            store_row(tile, row, sums, channel, HS_MIN(tile->channels - channel, HS_LANES));
        }
    }
}

extern const hs_winograd_axis_loops HS_LOOPS(winograd_axis)[];

const hs_winograd_loops HS_LOOPS(winograd) = {.transform_input = transform_input,
                                              .multiply_strip = multiply_strip,
                                              .transform_output = transform_output,
                                              .convolve = convolve,
                                              .along_axis = HS_LOOPS(winograd_axis)};
