/* panels.h - weights rearranged for the GEMM and stencil loops.
 *
 * Each of `matrices` matrices has taps * depth rows and `columns` columns. It is cut into panels of nearly
 * equal width, each a whole number of vectors wide and stored row after row, so that a loop reads it in one
 * stream. Weights that lose nothing as FP16 or BF16 may be kept in that type, which halves their memory and
 * the time that it takes to read them. Their plain data is still FP32. */
#ifndef HS_KERNELS_PANELS_H
#define HS_KERNELS_PANELS_H

#include "engine/ir/weights.h"
#include "engine/kernels/kernel.h"

/* Every field is a size_t, so the struct has no padding and memcmp can compare it. */
typedef struct hs_panels {
    size_t matrices, taps, depth, columns;
    size_t tap_stride, depth_stride, column_stride; /* in the plain data */
    size_t lanes, count;                            /* the lanes of a vector; the panels in a matrix */
    size_t has_summary;                             /* after the panels: see paired_summary.h */
    size_t half_type;                               /* HS_F16, HS_BF16, or 0 for FP32 */
} hs_panels;

/* Completes `layout` with panels of at most `most_vectors`. */
void hs_panels_cut(hs_panels *layout, size_t lanes, size_t most_vectors);

/* One panel: [taps][depth of a group][channels]. */
hs_panels hs_depthwise_panels(size_t taps, size_t depth, size_t channels);

/* The first column of a panel. For panel `count` it is the padded width of the matrix. */
static inline size_t hs_panel_start(const hs_panels *layout, size_t panel)
{
    return (layout->columns + layout->lanes - 1) / layout->lanes * panel / layout->count * layout->lanes;
}

/* Where a panel starts in the packed form. */
static inline size_t hs_panel_offset(const hs_panels *layout, size_t matrix, size_t panel)
{
    return (matrix * hs_panel_start(layout, layout->count) + hs_panel_start(layout, panel)) * layout->taps *
           layout->depth;
}

static inline size_t hs_panel_element_size(const hs_panels *layout)
{
    return layout->half_type ? sizeof(uint16_t) : sizeof(float);
}

/* Where row `row` of a panel starts, whatever the type. */
static inline const void *hs_panel_row(const hs_panels *layout, const void *packed, size_t matrix,
                                       size_t panel, size_t row)
{
    const size_t width = hs_panel_start(layout, panel + 1) - hs_panel_start(layout, panel);

    return (const char *)packed +
           (hs_panel_offset(layout, matrix, panel) + row * width) * hs_panel_element_size(layout);
}

/* The size of the packed form, without any summary. */
static inline size_t hs_panels_bytes(const hs_panels *layout)
{
    return hs_panel_offset(layout, layout->matrices, 0) * hs_panel_element_size(layout);
}

typedef struct hs_panel_bounds {
    size_t plain_offset;
    size_t start, width, columns; /* `columns` of the `width` are real */
} hs_panel_bounds;

hs_panel_bounds hs_panel_bounds_of(const hs_panels *layout, size_t matrix, size_t panel);

/* These three are for FP32 panels. */
void hs_panel_pack(const hs_panels *layout, size_t matrix, size_t panel, const float *plain, float *out);
void hs_panels_pack(const hs_panels *layout, const float *plain, float *out);
/* It fails only if the thread's compilation is cancelled. */
hs_status hs_panels_unpack(const hs_panels *layout, const float *packed, float *plain, hs_error *err);

/* Asks for a constant input in this layout, which must be among the plan's parameters. */
void hs_plan_panels(hs_plan *plan, int input, const hs_panels *layout);

/* The narrowest of FP32, BF16 and FP16 that holds all `count` values of an FP32 constant. If the constant is
 * in panels already, it is their type. */
hs_status hs_panels_choose_type(hs_constant *constant, size_t count, hs_dtype *out, hs_error *err);

#endif
