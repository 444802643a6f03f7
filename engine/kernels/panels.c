#include "engine/kernels/panels.h"

#include <string.h>

#include "engine/base/block.h"
#include "engine/ir/compilation.h"
#include "engine/kernels/paired_summary.h"

void hs_panels_cut(hs_panels *layout, size_t lanes, size_t most_vectors)
{
    layout->lanes = lanes;
    layout->count = hs_divide_up(layout->columns, lanes * most_vectors);
}

hs_panels hs_depthwise_panels(size_t taps, size_t depth, size_t channels)
{
    hs_panels layout = {.matrices = 1,
                        .taps = taps,
                        .depth = depth,
                        .columns = channels,
                        .tap_stride = 1,
                        .depth_stride = taps,
                        .column_stride = depth * taps};

    hs_panels_cut(&layout, 1, channels);
    return layout;
}

hs_panel_bounds hs_panel_bounds_of(const hs_panels *layout, size_t matrix, size_t panel)
{
    const size_t start = hs_panel_start(layout, panel), end = hs_panel_start(layout, panel + 1);

    return (hs_panel_bounds){.plain_offset = matrix * layout->taps * layout->depth * layout->columns +
                                             start * layout->column_stride,
                             .start = start,
                             .width = end - start,
                             .columns = HS_MIN(end, layout->columns) - start};
}

void hs_panel_pack(const hs_panels *layout, size_t matrix, size_t panel, const float *plain, float *out)
{
    const hs_panel_bounds bounds = hs_panel_bounds_of(layout, matrix, panel);

    plain += bounds.plain_offset;
    if (bounds.columns < bounds.width)
        memset(out, 0, layout->taps * layout->depth * bounds.width * sizeof *out);
    for (size_t tap = 0; tap < layout->taps; tap++) {
        const float *from = plain + tap * layout->tap_stride;
        float *to = out + tap * layout->depth * bounds.width;

        if (layout->column_stride != 1 && layout->depth_stride == 1) {
            hs_isa_current()->axis->transpose(bounds.columns, layout->depth, from,
                                              (ptrdiff_t)layout->column_stride, to, bounds.width);
            continue;
        }
        for (size_t k = 0; k < layout->depth; k++, from += layout->depth_stride, to += bounds.width) {
            if (layout->column_stride == 1)
                memcpy(to, from, bounds.columns * sizeof *to);
            else
                for (size_t column = 0; column < bounds.columns; column++)
                    to[column] = from[column * layout->column_stride];
        }
    }
}

static void unpack_panel(const hs_panels *layout, size_t matrix, size_t panel, const float *packed,
                         float *plain)
{
    const hs_panel_bounds bounds = hs_panel_bounds_of(layout, matrix, panel);

    plain += bounds.plain_offset;
    if (layout->taps == 1 && layout->depth_stride == 1) {
        hs_isa_current()->axis->transpose(layout->depth, bounds.columns, packed, (ptrdiff_t)bounds.width,
                                          plain, layout->column_stride);
        return;
    }
    for (size_t tap = 0; tap < layout->taps; tap++)
        for (size_t k = 0; k < layout->depth; k++, packed += bounds.width)
            for (size_t column = 0; column < bounds.columns; column++)
                plain[tap * layout->tap_stride + k * layout->depth_stride + column * layout->column_stride] =
                    packed[column];
}

void hs_panels_pack(const hs_panels *layout, const float *plain, float *out)
{
    for (size_t matrix = 0; matrix < layout->matrices; matrix++)
        for (size_t panel = 0; panel < layout->count; panel++)
            hs_panel_pack(layout, matrix, panel, plain, out + hs_panel_offset(layout, matrix, panel));
}

hs_status hs_panels_unpack(const hs_panels *layout, const float *packed, float *plain, hs_error *err)
{
    for (size_t matrix = 0; matrix < layout->matrices; matrix++) {
        for (size_t panel = 0; panel < layout->count; panel++) {
            HS_TRY(hs_compilation_check(err));
            unpack_panel(layout, matrix, panel, packed + hs_panel_offset(layout, matrix, panel), plain);
        }
    }
    return HS_OK;
}

/* The packer. A panel of halves passes through `room` in FP32. */

static size_t panel_size(const hs_panels *layout, size_t panel)
{
    return hs_panel_offset(layout, 0, panel + 1) - hs_panel_offset(layout, 0, panel);
}

/* The last panel is one of the widest. */
static size_t room_bytes(const hs_panels *layout)
{
    return layout->half_type ? panel_size(layout, layout->count - 1) * sizeof(float) : 0;
}

/* An instruction set whose vectors divide the panels. */
static const hs_gemm_loops *loops_for(const hs_panels *layout)
{
    return (hs_isa_current()->gemm->lanes == layout->lanes ? hs_isa_current() : hs_isas)->gemm;
}

static hs_status pack_through(float *room, const hs_panels *layout, const float *plain, void *packed,
                              hs_error *err)
{
    hs_paired_summary *summary =
        layout->has_summary ? (void *)((char *)packed + hs_panels_bytes(layout)) : NULL;

    if (summary)
        hs_paired_summary_start(summary, layout);
    for (size_t matrix = 0; matrix < layout->matrices; matrix++) {
        for (size_t panel = 0; panel < layout->count; panel++) {
            void *out = (void *)hs_panel_row(layout, packed, matrix, panel, 0);
            float *floats = layout->half_type ? room : out;

            HS_TRY(hs_compilation_check(err));
            hs_panel_pack(layout, matrix, panel, plain, floats);
            if (summary)
                hs_paired_summary_add(summary, layout, panel, floats);
            if (layout->half_type)
                loops_for(layout)->narrow((hs_dtype)layout->half_type, panel_size(layout, panel), room, out);
        }
    }
    if (summary)
        hs_paired_summary_finish(summary, layout);
    return HS_OK;
}

static hs_status pack(const void *layout, const void *plain, void *packed, hs_error *err)
{
    float *room = hs_block_alloc(room_bytes(layout));
    const hs_status status = room ? pack_through(room, layout, plain, packed, err) : hs_out_of_memory(err);

    hs_block_free(room, room_bytes(layout));
    return status;
}

static hs_status unpack(const void *given, const void *packed, void *plain, hs_error *err)
{
    const hs_panels *layout = given;

    if (!layout->half_type)
        return hs_panels_unpack(layout, packed, plain, err);

    float *room = hs_block_alloc(room_bytes(layout));
    hs_status status = room ? HS_OK : hs_out_of_memory(err);

    for (size_t i = 0; i < layout->matrices * layout->count && status == HS_OK; i++) {
        const size_t matrix = i / layout->count, panel = i % layout->count;

        loops_for(layout)->widen((hs_dtype)layout->half_type, panel_size(layout, panel),
                                 hs_panel_row(layout, packed, matrix, panel, 0), room);
        unpack_panel(layout, matrix, panel, room, plain);
        status = hs_compilation_check(err);
    }
    hs_block_free(room, room_bytes(layout));
    return status;
}

static const hs_packer packer = {.layout_size = sizeof(hs_panels), .pack = pack, .unpack = unpack};

void hs_plan_panels(hs_plan *plan, int input, const hs_panels *layout)
{
    plan->forms[plan->form_count++] = (hs_form){
        .input = input,
        .packer = &packer,
        .layout = layout,
        .bytes = hs_panels_bytes(layout) + (layout->has_summary ? hs_paired_summary_bytes(layout) : 0)};
}

hs_status hs_panels_choose_type(hs_constant *constant, size_t count, hs_dtype *out, hs_error *err)
{
    const hs_gemm_loops *loops = hs_isa_current()->gemm;
    const hs_panels *held = hs_constant_held_layout(constant, &packer);
    const void *plain;

    *out = held && held->half_type ? (hs_dtype)held->half_type : HS_F32;
    if (held || count * sizeof(float) <= HS_SMALL_CONSTANT_BYTES)
        return HS_OK;
    HS_TRY(hs_constant_read(constant, &plain, err));
    if (loops->fits_halves(HS_BF16, count, plain))
        *out = HS_BF16;
    else if (loops->fits_halves(HS_F16, count, plain))
        *out = HS_F16;
    return HS_OK;
}
