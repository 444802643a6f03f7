/* window.h - convolution and pooling, over one to three spatial axes.
 *
 * The core ops are channels-last: [batch, spatial..., channels]. Weights are [out, in / groups, spatial...].
 * Files are channels-first, so importers use the decompositions, which put a transpose on each side; the
 * layout pass then cancels the transposes between neighbours. */
#ifndef HS_OPS_WINDOW_H
#define HS_OPS_WINDOW_H

#include "engine/ops/epilogue.h"

enum {
    HS_SPATIAL_AXES = 3
};

typedef enum hs_auto_pad {
    HS_PADS_AS_GIVEN,
    HS_SAME_EXTRA_AFTER, /* the output is the input over the stride, rounded up */
    HS_SAME_EXTRA_BEFORE,
} hs_auto_pad;

/* What a pool does when its window is larger than its input and pads together. */
typedef enum hs_overhang {
    HS_OVERHANG_REFUSED,
    HS_OVERHANG_DROPPED,
    HS_OVERHANG_PADDED, /* so it counts towards an average's divisor */
} hs_overhang;

/* A core op has one entry in each list for each spatial axis. A decomposition may leave lists empty. */
typedef struct hs_window_attrs {
    hs_activation activation; /* Conv */
    int64_t groups;           /* Conv */
    hs_ints size, strides, dilations, pads_before, pads_after;
    bool is_direct;    /* Conv: pixels outside a window must not affect its result's rounding */
    bool ceil_mode;    /* pools: a last window may hang over the end */
    bool count_pads;   /* AveragePool: pads count towards the divisor */
    bool column_major; /* ArgMaxPool: the first spatial axis runs fastest in the indices */
    int64_t overhang;  /* pools' decompositions: an hs_overhang */
    int64_t auto_pad;  /* decompositions: an hs_auto_pad */
} hs_window_attrs;

/* clang-format off */
#define HS_WINDOW_ATTRS \
    HS_ATTR(INTS, hs_window_attrs, size), HS_ATTR(INTS, hs_window_attrs, strides), \
    HS_ATTR(INTS, hs_window_attrs, dilations), HS_ATTR(INTS, hs_window_attrs, pads_before), \
    HS_ATTR(INTS, hs_window_attrs, pads_after), HS_ATTR(INT, hs_window_attrs, auto_pad)
/* clang-format on */

extern const hs_op hs_op_conv, hs_op_max_pool, hs_op_average_pool, hs_op_sum_pool;
/* Where each window's first maximum is, as an INT64 index into the flattened channels-first input; or -1 for
 * a window that holds only pads. */
extern const hs_op hs_op_arg_max_pool;
extern const hs_op hs_op_conv_channels_first, hs_op_max_pool_channels_first,
    hs_op_average_pool_channels_first, hs_op_sum_pool_channels_first, hs_op_arg_max_pool_channels_first;

hs_ints hs_channels_first_perm(int rank); /* from channels-last */
/* For an `x` of rank 2 or more. */
hs_value *hs_emit_channels_first(hs_builder *b, hs_value *x);
hs_value *hs_emit_channels_last(hs_builder *b, hs_value *x);

/* Whether it has a batch, channels, and a number of spatial axes that is supported. */
hs_status hs_check_image(const hs_shape *x, hs_error *err);
/* Gives the lists that are empty their defaults for `count` spatial axes, and checks them all. */
hs_status hs_window_fill(hs_window_attrs *attrs, int count, hs_error *err);
/* Turns a decomposition's attributes into a core op's, for a channels-first `x`. `weights` may be NULL. */
hs_status hs_window_complete(hs_window_attrs *attrs, const hs_shape *x, const hs_shape *weights,
                             hs_error *err);

/* The distance from the first tap to just past the last. */
static inline int64_t hs_window_extent(const hs_window_attrs *attrs, int index)
{
    return (attrs->size.at[index] - 1) * attrs->dilations.at[index] + 1;
}

typedef struct hs_window_axis {
    int64_t in, out, size, stride, dilation, before, after;
} hs_window_axis;

hs_window_axis hs_window_axis_of(const hs_window_attrs *attrs, int index, int64_t in);

/* Always three axes: missing leading ones have size 1. */
typedef struct hs_window {
    size_t batch, in_channels, out_channels;
    hs_window_axis axes[HS_SPATIAL_AXES];
    size_t in_pixels, out_pixels, taps; /* of one image, and one window */
} hs_window;

/* For a call that has passed the shape rule. */
hs_window hs_call_window(const hs_call *call);

/* The taps of one window along one axis. */
typedef struct hs_window_span {
    int64_t origin;     /* the input coordinate of tap 0 */
    int64_t first, end; /* those inside the input */
    int64_t padded;     /* how many are inside the input or its pads */
} hs_window_span;

hs_window_span hs_window_span_at(const hs_window_axis *axis, int64_t out);

#endif
