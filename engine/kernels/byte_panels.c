#include "engine/kernels/byte_panels.h"

#include <string.h>

#include "engine/ir/compilation.h"

#include "engine/ops/epilogue.h"

/* Where a row of the matrix starts in the plain data, and in a panel of this width. */
static size_t plain_row(const hs_panels *cut, size_t row)
{
    return row / cut->depth * cut->tap_stride + row % cut->depth * cut->depth_stride;
}

static size_t packed_row(const hs_byte_panels *layout, size_t width, size_t row)
{
    return row / layout->step * layout->step * width + row % layout->step;
}

void hs_byte_panel_pack(const hs_byte_panels *layout, size_t matrix, size_t panel, const uint8_t *plain,
                        int8_t *out)
{
    const hs_byte_panels own = *layout; /* a copy, because a byte may alias anything */
    const hs_panel_bounds bounds = hs_panel_bounds_of(&own.cut, matrix, panel);
    uint32_t *sums = (uint32_t *)(out + hs_byte_panel_steps(&own) * own.step * bounds.width);

    memset(out, 0, hs_byte_column_size(&own) * bounds.width);
    for (size_t row = 0; row < own.cut.taps * own.cut.depth; row++) {
        const uint8_t *from = plain + bounds.plain_offset + plain_row(&own.cut, row);
        int8_t *to = out + packed_row(&own, bounds.width, row);

        for (size_t column = 0; column < bounds.columns; column++) {
            const int8_t weight = (int8_t)(from[column * own.cut.column_stride] ^ own.flip);

            to[column * own.step] = weight;
            sums[column] += (uint32_t)weight;
        }
    }
}

static void unpack_panel(const hs_byte_panels *layout, size_t matrix, size_t panel, const uint8_t *packed,
                         uint8_t *plain)
{
    const hs_panel_bounds bounds = hs_panel_bounds_of(&layout->cut, matrix, panel);

    for (size_t row = 0; row < layout->cut.taps * layout->cut.depth; row++) {
        const uint8_t *from = packed + packed_row(layout, bounds.width, row);
        uint8_t *to = plain + bounds.plain_offset + plain_row(&layout->cut, row);

        for (size_t column = 0; column < bounds.columns; column++)
            to[column * layout->cut.column_stride] = (uint8_t)(from[column * layout->step] ^ layout->flip);
    }
}

static hs_status pack(const void *given, const void *plain, void *packed, hs_error *err)
{
    const hs_byte_panels *layout = given;

    for (size_t matrix = 0; matrix < layout->cut.matrices; matrix++) {
        for (size_t panel = 0; panel < layout->cut.count; panel++) {
            HS_TRY(hs_compilation_check(err));
            hs_byte_panel_pack(layout, matrix, panel, plain,
                               (int8_t *)packed + hs_byte_panel_offset(layout, matrix, panel));
        }
    }
    return HS_OK;
}

static hs_status unpack(const void *given, const void *packed, void *plain, hs_error *err)
{
    const hs_byte_panels *layout = given;

    for (size_t matrix = 0; matrix < layout->cut.matrices; matrix++) {
        for (size_t panel = 0; panel < layout->cut.count; panel++) {
            HS_TRY(hs_compilation_check(err));
            unpack_panel(layout, matrix, panel,
                         (const uint8_t *)packed + hs_byte_panel_offset(layout, matrix, panel), plain);
        }
    }
    return HS_OK;
}

void hs_plan_byte_panels(hs_plan *plan, const hs_byte_panels *layout)
{
    static const hs_packer packer = {.layout_size = sizeof(hs_byte_panels), .pack = pack, .unpack = unpack};

    plan->forms[plan->form_count++] =
        (hs_form){.input = HS_WEIGHTS_INPUT,
                  .packer = &packer,
                  .layout = layout,
                  .bytes = hs_byte_panel_offset(layout, layout->cut.matrices, 0)};
}
