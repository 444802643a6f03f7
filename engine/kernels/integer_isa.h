/* integer_isa.h - the inner loops for quantised tensors. The rules at the top of isa.h apply to them too.
 *
 * A product takes B signed, and A signed or unsigned, whichever the CPU multiplies faster. An operand of the
 * other signedness has the top bit flipped in each byte and in its zero point, which leaves each value minus
 * its zero point unchanged. */
#ifndef HS_KERNELS_INTEGER_ISA_H
#define HS_KERNELS_INTEGER_ISA_H

#include "engine/kernels/winograd_isa.h"

/* `scale` and `zero` have an element for each of x if they `vary`, and otherwise one. */
typedef void hs_quantize_fn(size_t count, const void *x, const float *scale, const void *zero, bool vary,
                            void *y);

/* By the integers' type. */
typedef struct hs_quantize_loops {
    hs_quantize_fn *to[HS_DTYPE_COUNT], *from[HS_DTYPE_COUNT];
} hs_quantize_loops;

enum {
    HS_WORD_BYTES = 4, /* the terms of a sum that one lane multiplies in one step */
    HS_MOST_PANEL_VECTORS = 4,
    HS_MOST_INTEGER_ROWS = 8, /* in a tile */
};

/* How a call's sums become its result. Each pointer is to the first column or element of the whole. */
typedef struct hs_integer_epilogue {
    hs_dtype dtype; /* of y: INT32 takes the sums as they are */
    void *y;
    size_t y_stride;

    const uint8_t *b_zero; /* NULL if they are all 0, once they are signed */
    uint8_t b_flip;
    const float *scale, *bias;        /* either may be NULL */
    bool b_zero_varies, scale_varies; /* from column to column */
    const void *residual;             /* laid out as y, and may be y; or NULL */
    float low, high;                  /* for 8 bits, before `y_zero` is added */

    /* For FP32. */
    hs_unary_fn *activate; /* may be NULL */
    const hs_unary_attrs *attrs;

    /* For 8 bits, which are worked out unsigned and then flipped. */
    int32_t y_zero;
    uint8_t y_flip, residual_flip;
    float product_low, product_high, product_scale, residual_scale, residual_offset;
} hs_integer_epilogue;

/* One panel of B, and the part of the result that starts at its first column. */
typedef struct hs_panel_part {
    const hs_integer_epilogue *epilogue;
    const uint32_t *b; /* see byte_panels.h */
    size_t column, columns;
    size_t y_at;
} hs_panel_part;

/* Rows of A, read where they lie. Each is `segments` runs of `length` bytes. A run is read up to the end of
 * its last word. */
typedef struct hs_byte_rows {
    size_t count;
    const uint8_t *const *at; /* one for each row, and then a tile's worth of others that may be read */
    const size_t *offsets;    /* of each segment in a row */
    size_t segments, length;
    const size_t *step_offsets; /* of each word in a row, if the loops have `exceptions` */

    uint32_t zero;
    /* Each of these is NULL, or as long as `at`. With scales, `zeros` take the place of `zero`. */
    const float *scales;
    const uint32_t *zeros;
    const uint32_t *sums; /* if B has zero points */
} hs_byte_rows;

/* Some rows of a depthwise convolution's output. The taps of a window's column are the bytes of a word. */
typedef struct hs_byte_lines {
    /* For each `rows_each` rows, the `planes` words' worth of input lines under them. NULL is padding. */
    const uint8_t *const *at;
    size_t rows, rows_each, planes;
    size_t height, size, stride, dilation; /* the window's lines; then across */
    size_t in, channels;                   /* the pixels in a line, and the bytes in a pixel */
    ptrdiff_t origin;                      /* the first window's first pixel */
    size_t pixels, y_step;                 /* in each row here; the elements from one row to the next */
    uint8_t zero, flip;                    /* the zero point is already flipped */
    float scale;                           /* the image's */
    void *scratch;                         /* for two panels' rows for each word of the lines and weights */
} hs_byte_lines;

enum {
    HS_CHUNK_CHANNELS = 64, /* that Winograd multiplies at a time */
    HS_PATCH_PANEL_VECTORS = 2,
};

/* Transformed patches are [6 rows][chunks][6 points][`point_words`]. Each tile has a chunk's worth of 16-bit
 * halves there: the even channels, and then the odd ones. */
typedef struct hs_byte_patch {
    const uint8_t *pixels[HS_WINOGRAD_POINTS];
    size_t depth, point_words;
    uint8_t flip; /* makes them unsigned */
    uint32_t *out;
} hs_byte_patch;

typedef struct hs_byte_tile {
    size_t y_at;
    uint32_t rows, columns; /* that are inside the output */
    uint32_t zero;          /* unsigned */
    float scale;            /* the image's */
} hs_byte_tile;

/* A block of Winograd's tiles. Their panel has a segment for each tap. */
typedef struct hs_byte_tiles {
    const hs_byte_tile *list;
    size_t count;
    const uint32_t *patches;
    size_t depth, point_words;
    size_t y_step; /* the elements from one row of the output to the next */
    void *scratch; /* for hs_byte_tiles_rows() rows of the widest panel */
} hs_byte_tiles;

static inline size_t hs_byte_tiles_rows(size_t count)
{
    return HS_WINOGRAD_PATCH * HS_CHUNK_CHANNELS / 2 +
           count * (HS_WINOGRAD_POINTS + HS_WINOGRAD_TILE * HS_WINOGRAD_TILE);
}

/* One panel's plain weights. Term `i` of a column is at i / depth * tap_stride + i % depth * depth_stride. */
typedef struct hs_plain_panel {
    const uint8_t *data;
    size_t columns, segments, length;
    size_t depth, tap_stride, depth_stride, column_stride;
    uint8_t flip;
} hs_plain_panel;

typedef struct hs_integer_loops {
    size_t lanes, panel_vectors;
    bool signs_a;
    bool has_exceptions; /* its quick product saturates: see byte_panels.h */
    /* Writes the panel's words and its columns' sums. */
    void (*pack)(const hs_plain_panel *plain, uint32_t *out);
    void (*flip)(size_t count, const uint8_t *from, uint8_t flip, uint8_t *to);
    void (*sum_rows)(const hs_byte_rows *a, uint32_t *out);
    void (*multiply)(const hs_panel_part *part, const hs_byte_rows *a);
    /* With a row of scales for each of `groups` equal runs of words. It heeds no exceptions. */
    void (*multiply_groups)(const hs_panel_part *part, const hs_byte_rows *a, size_t groups);
    void (*depthwise)(const hs_panel_part *part, const hs_byte_lines *x);
    /* Winograd's. They are NULL where products of 16 bits are too slow for it to gain. */
    void (*transform_patch)(const hs_byte_patch *patch);
    void (*convolve_tiles)(const hs_panel_part *part, const hs_byte_tiles *tiles);
} hs_integer_loops;

#endif
