/* byte_panels.h - 8-bit weights rearranged for the integer product.
 *
 * The panels are cut as those of floats are. Within a panel, each column's elements are stored in groups of
 * `step`, and the last group is padded with zeros. The sums of the columns come after the elements. */
#ifndef HS_KERNELS_BYTE_PANELS_H
#define HS_KERNELS_BYTE_PANELS_H

#include "engine/base/block.h"
#include "engine/kernels/panels.h"

typedef struct hs_byte_panels {
    hs_panels cut;
    size_t step;
    size_t flip; /* the bits that are inverted in each byte, to make it signed */
} hs_byte_panels;

static inline size_t hs_byte_panel_steps(const hs_byte_panels *layout)
{
    return hs_divide_up(layout->cut.taps * layout->cut.depth, layout->step);
}

/* The bytes of one packed column, including its sum. */
static inline size_t hs_byte_column_size(const hs_byte_panels *layout)
{
    return hs_byte_panel_steps(layout) * layout->step + sizeof(uint32_t);
}

/* Where a panel starts in the packed form. */
static inline size_t hs_byte_panel_offset(const hs_byte_panels *layout, size_t matrix, size_t panel)
{
    return (matrix * hs_panel_start(&layout->cut, layout->cut.count) + hs_panel_start(&layout->cut, panel)) *
           hs_byte_column_size(layout);
}

void hs_byte_panel_pack(const hs_byte_panels *layout, size_t matrix, size_t panel, const uint8_t *plain,
                        int8_t *out);

/* Asks for the weights in this layout, which must be among the plan's parameters. */
void hs_plan_byte_panels(hs_plan *plan, const hs_byte_panels *layout);

#endif
