/* paired_summary.h - what the paired product knows of its weights. It follows the packed panels.
 *
 * Pairing gives each result a rounding error in proportion to its row and to a typical column, whatever terms
 * it has. That suits learned weights. It does not suit weights that were written to count, pick or filter,
 * whose exact zeros, whole numbers and small results may matter, so such a panel is never paired. Nor is one
 * that has a column far larger or smaller than the others. */
#ifndef HS_KERNELS_PAIRED_SUMMARY_H
#define HS_KERNELS_PAIRED_SUMMARY_H

#include "engine/kernels/paired_isa.h"
#include "engine/kernels/panels.h"

typedef struct hs_paired_summary {
    const hs_paired_loops *loops;
    size_t paired_panels;
    struct {
        hs_column_powers powers;
        bool is_paired;
    } panels[];
    /* Then the slices. */
} hs_paired_summary;

size_t hs_paired_summary_bytes(const hs_panels *layout);

/* Start, add each panel, and finish. */
void hs_paired_summary_start(hs_paired_summary *summary, const hs_panels *layout);
void hs_paired_summary_add(hs_paired_summary *summary, const hs_panels *layout, size_t panel, const float *b);
void hs_paired_summary_finish(hs_paired_summary *summary, const hs_panels *layout);

/* The last slice may have less. */
size_t hs_paired_slice_depth(const hs_panels *layout);
/* The slice that starts at row `done` of B. */
hs_paired_slice hs_paired_slice_from(const hs_paired_summary *summary, const hs_panels *layout, size_t done);

#endif
