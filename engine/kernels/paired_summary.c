#include "engine/kernels/paired_summary.h"

#include <string.h>

#include "engine/base/block.h"

static size_t depth_of(const hs_panels *layout)
{
    return layout->taps * layout->depth;
}

/* Only the last can leave something over from its thirds, and a row has room for that. */
size_t hs_paired_slice_depth(const hs_panels *layout)
{
    const size_t depth = depth_of(layout);

    return hs_round_up(hs_divide_up(depth, hs_divide_up(depth + depth % 3 * 3, HS_PAIRED_DEPTH)), 3);
}

/* In bytes. A slice has its surpluses, its powers, and its pair_power. */
static size_t slice_at(const hs_panels *layout, size_t done)
{
    const size_t floats = hs_round_up(layout->columns, layout->lanes) + hs_paired_slice_depth(layout) + 1;
    const size_t head =
        offsetof(hs_paired_summary, panels) + layout->count * sizeof((hs_paired_summary *)0)->panels[0];

    return hs_round_up(head, HS_CACHE_LINE) + hs_divide_up(done, hs_paired_slice_depth(layout)) *
                                                  hs_round_up(floats * sizeof(float), HS_CACHE_LINE);
}

size_t hs_paired_summary_bytes(const hs_panels *layout)
{
    return slice_at(layout, depth_of(layout));
}

hs_paired_slice hs_paired_slice_from(const hs_paired_summary *summary, const hs_panels *layout, size_t done)
{
    float *surpluses = (float *)((char *)summary + slice_at(layout, done));
    float *powers = surpluses + hs_round_up(layout->columns, layout->lanes);

    return (hs_paired_slice){.length = HS_MIN(hs_paired_slice_depth(layout), depth_of(layout) - done),
                             .surpluses = surpluses,
                             .powers = powers,
                             .pair_power = powers + hs_paired_slice_depth(layout)};
}

void hs_paired_summary_start(hs_paired_summary *summary, const hs_panels *layout)
{
    memset(summary, 0, hs_paired_summary_bytes(layout));
    for (int i = 0; i < hs_isa_count && !summary->loops; i++)
        summary->loops = hs_paired_loops_for(&hs_isas[i]);
}

void hs_paired_summary_add(hs_paired_summary *summary, const hs_panels *layout, size_t panel, const float *b)
{
    const hs_panel_bounds bounds = hs_panel_bounds_of(layout, 0, panel);

    summary->panels[panel].is_paired =
        summary->loops->measure_panel(depth_of(layout), bounds.columns, b, &summary->panels[panel].powers);
    for (size_t done = 0; done < depth_of(layout) && summary->panels[panel].is_paired;
         done += hs_paired_slice_depth(layout)) {
        hs_paired_slice slice = hs_paired_slice_from(summary, layout, done);

        slice.surpluses += bounds.start;
        summary->loops->summarise(&slice, bounds.columns, b + done * bounds.width);
    }
}

void hs_paired_summary_finish(hs_paired_summary *summary, const hs_panels *layout)
{
    const float furthest = 16 * 16; /* from the mean of the columns' powers */
    float columns = 0, total = 0;

    for (size_t panel = 0; panel < layout->count; panel++) {
        if (summary->panels[panel].is_paired) {
            columns += (float)hs_panel_bounds_of(layout, 0, panel).columns;
            total += summary->panels[panel].powers.total;
        }
    }
    if (columns == 0)
        return;
    for (size_t panel = 0; panel < layout->count; panel++) {
        const hs_column_powers *powers = &summary->panels[panel].powers;

        summary->panels[panel].is_paired &=
            powers->least * furthest >= total / columns && powers->most / furthest <= total / columns;
        summary->paired_panels += summary->panels[panel].is_paired;
    }
    for (size_t done = 0; done < depth_of(layout); done += hs_paired_slice_depth(layout)) {
        const hs_paired_slice slice = hs_paired_slice_from(summary, layout, done);

        for (size_t k = 0; k < slice.length; k++)
            slice.powers[k] /= columns;
        *slice.pair_power /= columns;
    }
}
