/* axis.c - work along one axis: reductions, softmax and layer norm. */
#include "engine/kernels/vector/approximate.h"

/* Sums are taken in pieces of this many vectors, so that rounding errors grow slowly with the length. */
enum {
    PIECE = 256,
    SCORE_ROWS = 3
};

HS_INLINE hs_vf load_or(const float *x, size_t count, float filler)
{
    return count == HS_LANES ? hs_load_all(x)
                             : hs_select(hs_first_lanes(count), hs_load_first(x, count), hs_splat(filler));
}

HS_INLINE float identity(const hs_reduction kind)
{
    return kind == HS_REDUCE_MAX ? -INFINITY : kind == HS_REDUCE_MIN ? INFINITY : kind == HS_REDUCE_PROD;
}

/* A NaN, once met, stays. */
HS_INLINE hs_vf combine(const hs_reduction kind, hs_vf total, hs_vf x)
{
    const hs_vi is_number = hs_abs(x) <= INFINITY;

    switch (kind) {
    case HS_REDUCE_MAX:
        return hs_select(is_number, hs_max(x, total), x);
    case HS_REDUCE_MIN:
        return hs_select(is_number, hs_min(x, total), x);
    case HS_REDUCE_PROD:
        return total * x;
    default:
        return total + x;
    }
}

/* Combines `length` vectors of `lanes`, each `stride` after the last. */
HS_INLINE hs_vf reduce_vectors(const hs_reduction kind, size_t length, size_t lanes, size_t stride,
                               const float *x)
{
    hs_vf total = hs_splat(identity(kind));

    for (size_t i = 0; i < length;) {
        hs_vf even = hs_splat(identity(kind)), odd = even;

        for (const size_t end = HS_MIN(i + PIECE, length); i < end; i += 2) {
            even = combine(kind, even, hs_load_first(x + i * stride, lanes));
            if (i + 1 < end)
                odd = combine(kind, odd, hs_load_first(x + (i + 1) * stride, lanes));
        }
        total = combine(kind, total, combine(kind, even, odd));
    }
    return total;
}

HS_INLINE float reduce_row_as(const hs_reduction kind, size_t length, const float *x)
{
    const size_t tail = length % HS_LANES;
    hs_vf total = reduce_vectors(kind, length / HS_LANES, HS_LANES, HS_LANES, x);

    if (tail > 0)
        total = combine(kind, total, load_or(x + length - tail, tail, identity(kind)));
    if (kind == HS_REDUCE_SUM)
        return hs_sum_lanes(total);

    hs_vf result = hs_splat(total[0]);

    for (int lane = 1; lane < HS_LANES; lane++)
        result = combine(kind, result, hs_splat(total[lane]));
    return result[0];
}

/* Means are summed in double, so that the mean of equal numbers is that number, and norms that take it off
 * are left with zeros. */

typedef double half_wide __attribute__((vector_size(HS_LANES * 4)));
typedef float half_narrow __attribute__((vector_size(HS_LANES * 2)));

/* A vector's lanes as doubles. One type of that size would be kept in memory. */
typedef struct wide {
    half_wide low, high;
} wide;

typedef union halves {
    hs_vf whole;
    half_narrow at[2];
} halves;

HS_INLINE wide widen(hs_vf x)
{
    const halves parts = {.whole = x};

    return (wide){.low = __builtin_convertvector(parts.at[0], half_wide),
                  .high = __builtin_convertvector(parts.at[1], half_wide)};
}

HS_INLINE hs_vf narrow(half_wide low, half_wide high)
{
    return (halves){
        .at = {__builtin_convertvector(low, half_narrow), __builtin_convertvector(high, half_narrow)}}
        .whole;
}

HS_INLINE void add_wide(wide *sum, hs_vf x)
{
    sum->low += widen(x).low;
    sum->high += widen(x).high;
}

HS_INLINE double sum_wide_lanes(half_wide x)
{
    double sum = 0;

    for (int lane = 0; lane < HS_LANES / 2; lane++)
        sum += x[lane];
    return sum;
}

static double row_mean(size_t length, const float *x)
{
    wide sum = {0};

    HS_EACH_VECTOR(length, add_wide(&sum, hs_load_first(x + at, n)));
    return sum_wide_lanes(sum.low + sum.high) / (double)length;
}

HS_INLINE hs_vf column_means(size_t length, size_t lanes, size_t stride, const float *x)
{
    wide sum = {0};

    for (size_t i = 0; i < length; i++)
        add_wide(&sum, hs_load_first(x + i * stride, lanes));
    return narrow(sum.low / (double)length, sum.high / (double)length);
}

static float reduce_row(hs_reduction kind, size_t length, const float *x)
{
    switch (kind) {
    case HS_REDUCE_MAX:
        return reduce_row_as(HS_REDUCE_MAX, length, x);
    case HS_REDUCE_MIN:
        return reduce_row_as(HS_REDUCE_MIN, length, x);
    case HS_REDUCE_PROD:
        return reduce_row_as(HS_REDUCE_PROD, length, x);
    case HS_REDUCE_MEAN:
        return (float)row_mean(length, x);
    default:
        return reduce_row_as(HS_REDUCE_SUM, length, x);
    }
}

HS_INLINE hs_vf reduce_any(hs_reduction kind, size_t length, size_t lanes, size_t stride, const float *x)
{
    switch (kind) {
    case HS_REDUCE_MAX:
        return reduce_vectors(HS_REDUCE_MAX, length, lanes, stride, x);
    case HS_REDUCE_MIN:
        return reduce_vectors(HS_REDUCE_MIN, length, lanes, stride, x);
    case HS_REDUCE_PROD:
        return reduce_vectors(HS_REDUCE_PROD, length, lanes, stride, x);
    case HS_REDUCE_MEAN:
        return column_means(length, lanes, stride, x);
    default:
        return reduce_vectors(HS_REDUCE_SUM, length, lanes, stride, x);
    }
}

static void reduce_columns(hs_reduction kind, size_t length, size_t width, size_t stride, const float *x,
                           float *y)
{
    HS_EACH_VECTOR(width, hs_store_first(y + at, n, reduce_any(kind, length, n, stride, x + at)));
}

/* Softmax. A NaN is left out of the maximum, and spreads through the sum. */

HS_INLINE float row_maximum(size_t length, const float *x)
{
    hs_vf most = hs_splat(-INFINITY);

    HS_EACH_VECTOR(length, most = hs_max(load_or(x + at, n, -INFINITY), most));
    return hs_max_lanes(most);
}

static void softmax_row(size_t length, const float *x, float *y)
{
    const float most = row_maximum(length, x);
    hs_vf sum = hs_splat(0);

    HS_EACH_VECTOR(length, const hs_vf e = hs_exp_bounded(load_or(x + at, n, -INFINITY) - most); sum += e;
                   hs_store_first(y + at, n, e));

    const float scale =
        1 / (length > (size_t)PIECE * HS_LANES ? reduce_row(HS_REDUCE_SUM, length, y) : hs_sum_lanes(sum));

    HS_EACH_VECTOR(length, hs_store_first(y + at, n, hs_load_first(y + at, n) * scale));
}

HS_INLINE void softmax_vectors(size_t length, size_t lanes, size_t stride, const float *x, float *y)
{
    const hs_vf most = reduce_vectors(HS_REDUCE_MAX, length, lanes, stride, x);

    for (size_t at = 0; at < length * stride; at += stride)
        hs_store_first(y + at, lanes, hs_exp_bounded(hs_load_first(x + at, lanes) - most));

    const hs_vf scale = 1 / reduce_vectors(HS_REDUCE_SUM, length, lanes, stride, y);

    for (size_t at = 0; at < length * stride; at += stride)
        hs_store_first(y + at, lanes, hs_load_first(y + at, lanes) * scale);
}

static void softmax_columns(size_t length, size_t width, size_t stride, const float *x, float *y)
{
    HS_EACH_VECTOR(width, softmax_vectors(length, n, stride, x + at, y + at));
}

HS_INLINE hs_vf load_score(const hs_scores *scores, const bool has_bias, size_t row, size_t at, size_t count)
{
    const hs_vf x = hs_load_first(scores->x + row * scores->stride + at, count),
                scale = hs_splat(scores->scale);
    const hs_vf score =
        hs_fma(x, scale,
               has_bias ? hs_load_first(scores->bias + row * scores->bias_stride + at, count) : hs_splat(0));

    return count == HS_LANES ? score : hs_select(hs_first_lanes(count), score, hs_splat(-INFINITY));
}

/* Several rows at once, since each alone would wait for its own maximum and sum. */
HS_INLINE void exponentiate_rows(const hs_scores *scores, const bool has_bias, size_t first, const int rows,
                                 float *sums)
{
    hs_vf most[SCORE_ROWS], sum[SCORE_ROWS];

    HS_UNROLL
    for (int i = 0; i < rows; i++) {
        most[i] = hs_splat(scores->is_guarded ? -FLT_MAX : -INFINITY);
        sum[i] = hs_splat(0);
    }
    HS_EACH_VECTOR(scores->length, HS_UNROLL for (int i = 0; i < rows; i++) most[i] = hs_max(
                                       load_score(scores, has_bias, first + (size_t)i, at, n), most[i]));
    HS_UNROLL
    for (int i = 0; i < rows; i++)
        most[i] = hs_splat(hs_max_lanes(most[i]));
    HS_EACH_VECTOR(
        scores->length, HS_UNROLL for (int i = 0; i < rows; i++) {
            const hs_vf weight =
                hs_exp_of_negative(load_score(scores, has_bias, first + (size_t)i, at, n) - most[i]);

            sum[i] += weight;
            hs_store_first(scores->x + (first + (size_t)i) * scores->stride + at, n, weight);
        });
    HS_UNROLL
    for (int i = 0; i < rows; i++)
        sums[first + (size_t)i] = hs_sum_lanes(sum[i]);
}

HS_INLINE void exponentiate_all(const hs_scores *scores, const bool has_bias, float *sums)
{
    size_t row = 0;

    for (; row + SCORE_ROWS <= scores->rows; row += SCORE_ROWS)
        exponentiate_rows(scores, has_bias, row, SCORE_ROWS, sums);
    for (; row < scores->rows; row++)
        exponentiate_rows(scores, has_bias, row, 1, sums);
}

static void exponentiate_scores(const hs_scores *given, float *sums)
{
    const hs_scores scores = *given; /* a copy, because a vector store may alias anything */

    if (scores.bias)
        exponentiate_all(&scores, true, sums);
    else
        exponentiate_all(&scores, false, sums);
}

static bool scale_row(size_t length, const float *x, float factor, float *y)
{
    hs_vu flaws = {0}; /* zero times a number is zero, and times anything else is NaN */

    HS_EACH_VECTOR(length, const hs_vf scaled = hs_load_first(x + at, n) * factor;
                   flaws |= (hs_vu)(scaled * 0); hs_store_first(y + at, n, scaled));
    return hs_all_finite((hs_vf)flaws);
}

/* A sum of exponentials that keeps those of the maximum apart, since adding 1 would drown a tiny rest. */
typedef struct split_sum {
    hs_vf ones, rest, lost; /* `lost` is what rounding has dropped from `rest`, as in Kahan's summation */
} split_sum;

HS_INLINE void add_exponential(split_sum *sum, hs_vf below_most)
{
    const hs_vi is_most = below_most == 0;
    const hs_vf term = hs_select(is_most, hs_splat(0), hs_exp_bounded(below_most)) + sum->lost,
                rest = sum->rest + term;

    sum->ones += hs_select(is_most, hs_splat(1), hs_splat(0));
    sum->lost = term - (rest - sum->rest);
    sum->rest = rest;
}

static void log_softmax_row(size_t length, const float *x, float *y)
{
    const float most = row_maximum(length, x);
    split_sum sum = {0};

    HS_EACH_VECTOR(length, add_exponential(&sum, load_or(x + at, n, -INFINITY) - most));

    const float logarithm = log1pf(hs_sum_lanes(sum.ones) - 1 + hs_sum_lanes(sum.rest));

    HS_EACH_VECTOR(length, hs_store_first(y + at, n, hs_load_first(x + at, n) - most - logarithm));
}

HS_INLINE void log_softmax_vectors(size_t length, size_t lanes, size_t stride, const float *x, float *y)
{
    const hs_vf most = reduce_vectors(HS_REDUCE_MAX, length, lanes, stride, x);
    hs_vf logarithm = hs_splat(0);
    split_sum sum = {0};

    for (size_t at = 0; at < length * stride; at += stride)
        add_exponential(&sum, hs_load_first(x + at, lanes) - most);
    for (size_t lane = 0; lane < lanes; lane++)
        logarithm[lane] = log1pf(sum.ones[lane] - 1 + sum.rest[lane]);
    for (size_t at = 0; at < length * stride; at += stride)
        hs_store_first(y + at, lanes, hs_load_first(x + at, lanes) - most - logarithm);
}

static void log_softmax_columns(size_t length, size_t width, size_t stride, const float *x, float *y)
{
    HS_EACH_VECTOR(width, log_softmax_vectors(length, n, stride, x + at, y + at));
}

static float sum_of_squares(size_t length, const float *x, float mean)
{
    hs_vf total = hs_splat(0);

    for (size_t start = 0; start < length; start += (size_t)PIECE * HS_LANES) {
        const size_t count = HS_MIN(length - start, (size_t)PIECE * HS_LANES);
        hs_vf sum = hs_splat(0);

        HS_EACH_VECTOR(count, const hs_vf d = load_or(x + start + at, n, mean) - mean;
                       sum = hs_fma(d, d, sum));
        total += sum;
    }
    return hs_sum_lanes(total);
}

HS_INLINE hs_vf with_affine(hs_vf x, const float *scale, const float *bias, size_t at, size_t count)
{
    return hs_fma(x, scale ? hs_load_first(scale + at, count) : hs_splat(1),
                  bias ? hs_load_first(bias + at, count) : hs_splat(0));
}

static double wide_variance(size_t length, const float *x, double mean)
{
    half_wide sums = {0};
    double tail = 0;
    size_t at = 0;

    for (; at + HS_LANES <= length; at += HS_LANES) {
        const wide part = widen(hs_load_all(x + at));

        sums += (part.low - mean) * (part.low - mean) + (part.high - mean) * (part.high - mean);
    }
    for (; at < length; at++)
        tail += (x[at] - mean) * (x[at] - mean);
    return (sum_wide_lanes(sums) + tail) / (double)length;
}

static void layer_norm_in_double(bool centres, size_t length, const float *x, const float *scale,
                                 const float *bias, float epsilon, float *y)
{
    const double mean = centres ? row_mean(length, x) : 0;
    const double factor = 1 / sqrt(wide_variance(length, x, mean) + epsilon);

    HS_EACH_VECTOR(length, const wide part = widen(hs_load_first(x + at, n));
                   const hs_vf normal = narrow((part.low - mean) * factor, (part.high - mean) * factor);
                   hs_store_first(y + at, n, with_affine(normal, scale, bias, at, n)));
}

static void layer_norm_row(bool centres, size_t length, const float *x, const float *scale, const float *bias,
                           float epsilon, float *y)
{
    /* Two passes: the mean of squares less the squared mean would cancel when the mean is large. */
    const float mean = centres ? reduce_row(HS_REDUCE_SUM, length, x) / (float)length : 0;
    const float variance = sum_of_squares(length, x, mean) / (float)length;
    const float factor = 1 / sqrtf(variance + epsilon);

    /* Where the mean dwarfs the spread, so does its rounding. And squares may leave the range of a float. */
    if (mean * mean > 64 * variance || !isnormal(variance + epsilon))
        layer_norm_in_double(centres, length, x, scale, bias, epsilon, y);
    else
        HS_EACH_VECTOR(length, hs_store_first(y + at, n,
                                              with_affine((hs_load_first(x + at, n) - mean) * factor, scale,
                                                          bias, at, n)));
}

static void transpose(size_t rows, size_t columns, const void *x, ptrdiff_t x_stride, void *y,
                      size_t y_stride)
{
    extern const hs_transpose_loops HS_LOOPS(transpose);

    HS_LOOPS(transpose).of[sizeof(float)](rows, columns, x, x_stride, y, y_stride);
}

const hs_axis_loops HS_LOOPS(axis) = {
    .reduce_row = reduce_row,
    .reduce_columns = reduce_columns,
    .softmax_row = {softmax_row, log_softmax_row},
    .softmax_columns = {softmax_columns, log_softmax_columns},
    .layer_norm_row = layer_norm_row,
    .transpose = transpose,
    .exponentiate_scores = exponentiate_scores,
    .scale_row = scale_row,
};
