/* isa.h - the inner loops, written once in vector/ and built for each instruction set.
 *
 * None of them touches memory past the elements that it is given, or needs more than their natural alignment.
 * Threads: the tables are constant. */
#ifndef HS_KERNELS_ISA_H
#define HS_KERNELS_ISA_H

#include <math.h>

#include "engine/ops/elementwise.h"
#include "engine/ops/fixed_point.h"
#include "engine/ops/reduce.h"

/* How a sum is finished: y = clamp(sum + bias + addend). */
typedef struct hs_finish {
    const float *bias;   /* one for each column, or NULL */
    const float *addend; /* laid out as y, and may be y; or NULL */
    float low, high;
} hs_finish;

#define HS_PLAIN_SUM ((const hs_finish){.low = -INFINITY, .high = INFINITY})

enum {
    HS_TILE_ROWS = 6,
    HS_WIDE_TILE_ROWS = 4,
    HS_MOST_LANES = 16 /* in any instruction set */
};

/* A few rows of A times one panel of B. Each row of A is read in `segments` runs of `length`, which is how a
 * convolution's window is walked without being copied out. */
typedef struct hs_gemm_tile {
    size_t rows, columns;
    const float *const *a; /* one for each row */
    const size_t *offsets; /* of each segment in a row */
    size_t segments, length;
    const void *b;       /* [segments * length][columns rounded up to whole vectors] */
    hs_dtype half_type;  /* FP16 or BF16 if B has that type, and not FP32 */
    bool is_lone_column; /* then B is not padded, and the vectors run along the depth */
    bool resumes;        /* y holds the first part of each sum */
    float *y;
    size_t y_stride;
    hs_finish finish;
    /* Fetched towards the cache meanwhile: two lines, `prefetch_step` bytes apart, for each row of B. A tile
     * of one or two rows has no time for that, and fetches only what it is about to read. */
    uintptr_t prefetch;
    size_t prefetch_step;
} hs_gemm_tile;

typedef struct hs_gemm_loops {
    size_t lanes, panel_vectors; /* floats in a vector; the most vectors across a panel */
    void (*tile)(const hs_gemm_tile *tile);
    /* For weights that lose nothing as FP16 or BF16. The last two take whole vectors. */
    bool (*fits_halves)(hs_dtype type, size_t count, const float *x);
    void (*narrow)(hs_dtype type, size_t count, const float *x, uint16_t *y);
    void (*widen)(hs_dtype type, size_t count, const uint16_t *x, float *y);
} hs_gemm_loops;

typedef struct hs_tap {
    size_t x, weights; /* offsets */
} hs_tap;

/* A run of output pixels that share one list of taps, each channel on its own. */
typedef struct hs_stencil {
    const float *x, *weights;
    const hs_tap *taps;
    size_t tap_count, pixels, channels;
    size_t x_step, y_step; /* from one pixel to the next */
    float divisor;         /* for the average */
    float *y;
    hs_finish finish; /* for the sums */
} hs_stencil;

typedef void hs_stencil_fn(const hs_stencil *stencil);

/* Each row of y is a weighted sum of `taps` rows of x. A negative index is skipped. */
typedef struct hs_blend {
    const float *x;
    const int64_t *indices; /* [rows][taps], like the weights */
    const float *weights;
    size_t taps, rows, width;
    float *y;
    bool adds; /* to what y holds */
} hs_blend;

/* y = x * scale + shift, clamped; or, unless `slope` is 1, times that where it is negative. y is dense. */
typedef struct hs_affine {
    const float *x;
    const float *scale, *shift; /* one for each channel, or NULL */
    size_t pixels, channels, x_step;
    float low, high, slope;
    float *y;
} hs_affine;

typedef struct hs_stencil_loops {
    hs_stencil_fn *weighted_sum, *sum, *average, *maximum;
    void (*blend)(const hs_blend *blend);
    /* Takes the greatest term, in place of their sum, for one row. It ignores NaN, and skips no index. */
    void (*greatest)(const hs_blend *blend);
    void (*affine)(const hs_affine *affine);
} hs_stencil_loops;

/* One row of a depthwise convolution's output, from those lines of its window that are inside the image. */
typedef struct hs_depthwise_row {
    const float *const *x; /* one for each line */
    const float *weights;  /* [lines][taps across][depth][weights_step] */
    size_t weights_step;
    size_t depth; /* channels in a group, of the input and the output alike */
    /* `channels` fills at least one vector; unless it fills whole vectors, the addend must not be y. */
    size_t height, channels;
    size_t in, out, before; /* pixels in an input row and an output row; the left pad */
    float *y;
    hs_finish finish;
} hs_depthwise_row;

typedef void hs_depthwise_fn(const hs_depthwise_row *row);

typedef struct hs_depthwise_loops {
    /* The loop for groups of this depth, a window of this size and stride across, and `width` pixels of
     * output. Returns NULL for a rare combination that has no loop. */
    hs_depthwise_fn *(*choose)(size_t depth, size_t size, size_t stride, size_t width);
} hs_depthwise_loops;

/* In the elementwise loops the output may be one of the inputs, if its type is as wide. A missing loop is
 * NULL. */
typedef void hs_unary_fn(size_t rows, size_t columns, size_t stride, const float *x, float *y,
                         const hs_unary_attrs *attrs);
typedef void hs_map_fn(size_t count, const void *const *in, void *out);

typedef struct hs_unary_loops {
    hs_unary_fn *of[HS_UNARY_COUNT];
} hs_unary_loops;

/* y = a b, for up to HS_WIDE_TILE_ROWS dense rows. A row of b, or of y, is two vectors. */
typedef void hs_wide_tile_fn(size_t rows, size_t depth, const void *a, const void *b, void *y);

typedef struct hs_map_loops {
    hs_map_fn *unary[HS_UNARY_COUNT][HS_DTYPE_COUNT]; /* but for FP32 */
    hs_wide_tile_fn *tile[HS_DTYPE_COUNT];
    hs_map_fn *binary[HS_BINARY_COUNT][HS_DTYPE_COUNT];
    hs_map_fn *cast[HS_DTYPE_COUNT][HS_DTYPE_COUNT]; /* [from][to] */
    /* By element size. */
    hs_map_fn *where[sizeof(uint64_t) + 1];
    hs_map_fn *fill[sizeof(uint64_t) + 1]; /* repeats one element */
    /* Its three inputs are INT32, and so is the first less its zero point. */
    void (*fixed_point)(const hs_fixed_point_scaling *how, size_t count, const void *const *in, int32_t *out);
} hs_map_loops;

/* Some rows of attention's scores, each of which stands for x * scale + bias. */
typedef struct hs_scores {
    size_t rows, length;
    float *x;
    size_t stride;
    const float *bias; /* may be NULL */
    size_t bias_stride;
    float scale;
    bool is_guarded; /* a row that is all minus infinity gives zeros, and not NaN */
} hs_scores;

/* A row is `length` adjacent elements. `width` adjacent columns each have `length` elements,
 * `stride` apart. */
typedef struct hs_axis_loops {
    float (*reduce_row)(hs_reduction kind, size_t length, const float *x);
    void (*reduce_columns)(hs_reduction kind, size_t length, size_t width, size_t stride, const float *x,
                           float *y);
    /* Softmax, then its logarithm. */
    void (*softmax_row[2])(size_t length, const float *x, float *y);
    void (*softmax_columns[2])(size_t length, size_t width, size_t stride, const float *x, float *y);
    /* `scale` and `bias` may be NULL. Without `centres` it is an RMS norm. */
    void (*layer_norm_row)(bool centres, size_t length, const float *x, const float *scale, const float *bias,
                           float epsilon, float *y);
    /* y[column][row] = x[row][column], for any 4-byte type. */
    void (*transpose)(size_t rows, size_t columns, const void *x, ptrdiff_t x_stride, void *y,
                      size_t y_stride);
    /* A softmax in place, except for its division. `scale_row` does that later, on the shorter rows of the
     * result. */
    void (*exponentiate_scores)(const hs_scores *scores, float *out_sums);
    /* `y` may be `x`. Gives whether all results are finite. */
    bool (*scale_row)(size_t length, const float *x, float factor, float *y);
} hs_axis_loops;

typedef struct hs_transpose_loops {
    /* By element size: y[column][row] = x[row][column]. */
    void (*of[sizeof(uint64_t) + 1])(size_t rows, size_t columns, const void *x, ptrdiff_t x_stride, void *y,
                                     size_t y_stride);
} hs_transpose_loops;

typedef struct hs_isa {
    const char *name;
    bool (*is_available)(void);
    int byte_products; /* about how many of 8 bits it does in the time of one of floats */
    const hs_transpose_loops *transpose;
    const struct hs_search_loops *search;       /* in search_isa.h */
    const struct hs_forest_loops *forest;       /* in forest_isa.h */
    const struct hs_resample_loops *resample;   /* in resample_isa.h */
    const struct hs_peak_loops *peak;           /* in peak.h */
    const struct hs_recurrent_loops *recurrent; /* in recurrent_isa.h */
    const hs_gemm_loops *gemm;
    const hs_stencil_loops *stencil;
    const hs_depthwise_loops *depthwise;
    const struct hs_winograd_loops *winograd; /* in winograd_isa.h */
    const hs_unary_loops *unary;
    const hs_map_loops *map;
    const hs_axis_loops *axis;
    const struct hs_attention_loops *attention; /* in attention_isa.h */
    const struct hs_bytewise_loops *bytewise;   /* in bytewise_isa.h */
    const struct hs_quantize_loops *quantize;   /* in integer_isa.h */
    const struct hs_integer_loops *integer;     /* in integer_isa.h */
    const struct hs_block_loops *blocks;        /* in block_isa.h */
} hs_isa;

/* Weakest first; the first is always available. */
extern const hs_isa hs_isas[];
extern const int hs_isa_count;

/* The best that is available and that HOTSHAPE_ISA allows. */
const hs_isa *hs_isa_current(void);
/* Whether HOTSHAPE_ISA asks for the reference kernels alone. */
bool hs_isa_is_reference(void);

#endif
