/* integer_isa.h - the inner loops for quantised tensors. The rules at the top of isa.h apply to them too.
 *
 * A product takes B signed, and A signed or unsigned, whichever the CPU multiplies faster. An operand of the
 * other signedness has the top bit flipped in each byte and in its zero point, which leaves each value minus
 * its zero point unchanged. */
#ifndef HS_KERNELS_INTEGER_ISA_H
#define HS_KERNELS_INTEGER_ISA_H

#include "engine/kernels/isa.h"

/* `scale` and `zero` have an element for each of x if they `vary`, and otherwise one. */
typedef void hs_quantize_fn(size_t count, const void *x, const float *scale, const void *zero, bool vary,
                            void *y);

/* By the integers' type. */
typedef struct hs_quantize_loops {
    hs_quantize_fn *to[HS_DTYPE_COUNT], *from[HS_DTYPE_COUNT];
} hs_quantize_loops;

enum {
    HS_STRIP_ROWS = 4 * HS_TILE_ROWS,
    HS_STRIP_COLUMNS = 64, /* no panel is wider */
};

/* Rows of A, each in `segments` runs of `length` bytes. */
typedef struct hs_byte_rows {
    size_t count;
    const uint8_t *data;
    const size_t *starts, *offsets; /* of each row in the data, and of each segment in a row */
    size_t segments, length;
    uint8_t flip;
} hs_byte_rows;

/* Some rows of the result, as wide as one panel of B, on their way from sums to the output. */
typedef struct hs_strip {
    size_t rows, columns;
    uint32_t (*sums)[HS_STRIP_COLUMNS];
    const int8_t *b; /* [steps][columns rounded up to whole vectors][elements in a step] */

    /* For subtracting the zero points. */
    const uint32_t *row_sums; /* NULL if B's zero points are 0, or have been subtracted */
    const uint32_t *column_sums;
    uint32_t depth, a_zero;
    const uint8_t *b_zero;
    uint8_t b_flip;
    bool b_zero_varies, scale_varies; /* from column to column */

    /* If `row_scales` is set, y is FP32 and `row_zeros` takes the place of `a_zero`. */
    const float *row_scales;
    const uint32_t *row_zeros;
    /* If there are groups, `scale` has a row for each, and `sums` and `column_sums` hold scaled floats. */
    size_t groups, scale_stride;

    hs_dtype dtype; /* of y: INT32 takes the sums as they are */
    const float *scale;
    hs_finish finish; /* for 8 bits, its bounds are those before `y_zero` is added */
    int32_t y_zero;
    void *y;
    size_t y_stride;
} hs_strip;

typedef struct hs_integer_loops {
    size_t step;  /* the elements of a row that are multiplied at once; they fill a word of the packed A */
    bool signs_a; /* `multiply` takes A signed; `multiply_depthwise` never does */
    /* Copies the rows into `steps` words each, as `multiply` reads them. `row_sums` may be NULL. */
    void (*pack_rows)(const hs_byte_rows *a, size_t steps, uint32_t *packed_a, uint32_t *row_sums);
    void (*multiply)(const hs_strip *strip, size_t steps, const uint32_t *packed_a);
    /* Writes a packed row of ones. */
    void (*pack_ones)(size_t steps, uint32_t *packed_a);
    /* Column n sums byte `first_column + n` of each segment, times B less its zero point. B's step is 1. */
    void (*multiply_depthwise)(const hs_strip *strip, const hs_byte_rows *a, size_t first_column);
    void (*finish)(const hs_strip *strip);
} hs_integer_loops;

#endif
