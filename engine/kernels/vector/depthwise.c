/* depthwise.c - one row of a convolution whose groups have one channel or a few, and whose window has one of
 * the usual widths. Each input is loaded once for a run of pixels, and added to all that it reaches. */
#include "engine/kernels/vector/simd.h"

#define UNROLL_FULLY _Pragma("GCC unroll 32")

enum {
    MOST_PIXELS = 8,
    MOST_SIZE = 7
};

/* How the lanes of a vector of results get their inputs. */
typedef enum grouping {
    OWN_CHANNEL,
    SEVERAL_GROUPS,
    ONE_GROUP
} grouping;

typedef struct form {
    grouping grouping;
    int size, stride, pixels;
} form;

/* Adds the products with one line of the window, and with channel `member` of each group. */
HS_INLINE void add_line(const hs_depthwise_row *row, const form f, size_t origin, const float *x,
                        const float *taps, size_t member, hs_vf *sums)
{
    const size_t step = row->channels, depth = f.grouping == OWN_CHANNEL ? 1 : row->depth;
    const hs_vi members = (hs_lane_numbers() & -(int32_t)depth) + (int32_t)member;
    size_t at = origin * step;
    hs_vf weights[MOST_SIZE];

    HS_UNROLL
    for (int tap = 0; tap < f.size; tap++, taps += depth * row->weights_step)
        weights[tap] = hs_load_all(taps);
    UNROLL_FULLY
    for (int i = 0; i < (f.pixels - 1) * f.stride + f.size; i++, at += step) {
        if (origin + (size_t)i >= row->in)
            continue;

        hs_vf value = f.grouping == ONE_GROUP     ? hs_splat(x[at + member])
                      : f.grouping == OWN_CHANNEL ? hs_load_all(x + at)
                                                  : hs_permute(hs_load_all(x + at), members);

        HS_KEEP_IN_REGISTER(value);
        HS_UNROLL
        for (int p = 0; p < f.pixels; p++)
            if (i - p * f.stride >= 0 && i - p * f.stride < f.size)
                sums[p] = hs_fma(value, weights[i - p * f.stride], sums[p]);
    }
}

HS_INLINE void run_of_pixels(const hs_depthwise_row *row, const form f, size_t first, size_t channel)
{
    const size_t origin = first * (size_t)f.stride - row->before, step = row->channels; /* it may wrap */
    const size_t depth = f.grouping == OWN_CHANNEL ? 1 : row->depth;
    const hs_vf bias = row->finish.bias ? hs_load_all(row->finish.bias + channel) : hs_splat(0);
    hs_vf sums[MOST_PIXELS];

    HS_UNROLL
    for (int p = 0; p < f.pixels; p++)
        sums[p] = bias;
    for (size_t line = 0; line < row->height; line++)
        for (size_t member = 0; member < depth; member++)
            add_line(row, f, origin, row->x[line] + (channel & -depth),
                     row->weights + (line * (size_t)f.size * depth + member) * row->weights_step + channel,
                     member, sums);

    size_t at = first * step + channel;

    HS_UNROLL
    for (int p = 0; p < f.pixels; p++, at += step) {
        if (first + (size_t)p >= row->out)
            break;
        if (row->finish.addend)
            sums[p] += hs_load_all(row->finish.addend + at);
        hs_store_all(row->y + at, hs_clamp(sums[p], row->finish.low, row->finish.high));
    }
}

HS_INLINE void whole_row(const hs_depthwise_row *given, const form f)
{
    const hs_depthwise_row row = *given; /* a copy, because a vector store may alias anything */

    const size_t runs = (row.out - 1) / (size_t)f.pixels + 1, vectors = (row.channels - 1) / HS_LANES + 1;
    /* Groups have more weights than inputs, so there it is the weights that are kept at hand. */
    const bool by_run = f.grouping == OWN_CHANNEL;

    /* A last vector that is not whole overlaps the one before it. */
    for (size_t outer = 0; outer < (by_run ? runs : vectors); outer++)
        for (size_t inner = 0; inner < (by_run ? vectors : runs); inner++)
            run_of_pixels(&row, f, (by_run ? outer : inner) * (size_t)f.pixels,
                          HS_MIN((by_run ? inner : outer) * HS_LANES, row.channels - HS_LANES));
}

#define EACH_RUN(X, ...) X(__VA_ARGS__, 7) X(__VA_ARGS__, 8)
#define EACH_STRIDE(X, ...) EACH_RUN(X, __VA_ARGS__, 1) EACH_RUN(X, __VA_ARGS__, 2)
#define EACH_SIZE(X)                                                                                         \
    EACH_STRIDE(X, OWN_CHANNEL, 3) EACH_STRIDE(X, OWN_CHANNEL, 5) EACH_STRIDE(X, OWN_CHANNEL, 7)
#define EACH_FORM(X) EACH_SIZE(X) EACH_STRIDE(X, SEVERAL_GROUPS, 3) EACH_STRIDE(X, ONE_GROUP, 3)
#define ROW(grouping, size, stride, pixels)                                                                  \
    static void row_##grouping##_##size##_##stride##_##pixels(const hs_depthwise_row *row)                   \
    {                                                                                                        \
        whole_row(row, (form){grouping, size, stride, pixels});                                              \
    }
#define ROW_ENTRY(grouping, size, stride, pixels)                                                            \
    {{grouping, size, stride, pixels}, row_##grouping##_##size##_##stride##_##pixels},

EACH_FORM(ROW)

static hs_depthwise_fn *choose(size_t depth, size_t size, size_t stride, size_t width)
{
    static const struct {
        form f;
        hs_depthwise_fn *loop;
    } rows[] = {EACH_FORM(ROW_ENTRY)};
    const grouping wanted = depth == 1 ? OWN_CHANNEL : depth < HS_LANES ? SEVERAL_GROUPS : ONE_GROUP;
    /* Whichever run leaves fewer pixels past the end. */
    const int pixels = (width + 7) / 8 * 8 <= (width + 6) / 7 * 7 ? 8 : 7;

    if (depth != 1 && depth != 4 && depth != 8 && depth != 16)
        return NULL;
    for (size_t i = 0; i < HS_COUNT_OF(rows); i++)
        if (rows[i].f.grouping == wanted && (size_t)rows[i].f.size == size &&
            (size_t)rows[i].f.stride == stride && rows[i].f.pixels == pixels)
            return rows[i].loop;
    return NULL;
}

const hs_depthwise_loops HS_LOOPS(depthwise) = {choose};
