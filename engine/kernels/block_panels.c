#include "engine/kernels/block_panels.h"

#include <string.h>

#include "engine/base/block.h"
#include "engine/ir/compilation.h"

hs_block_parts hs_block_parts_of(const hs_block_panels *layout)
{
    const size_t groups = hs_divide_up(layout->depth, layout->group), cells = groups * layout->width;
    const size_t alignment = layout->width > 1 ? HS_CACHE_LINE : sizeof(float);
    hs_block_parts parts = {.groups = groups};

    parts.zeros_at = hs_round_up(cells * hs_dtype_size((hs_dtype)layout->scale_type), sizeof(float));
    parts.codes_at = hs_round_up(
        parts.zeros_at + (layout->zero_type ? cells * hs_dtype_size((hs_dtype)layout->zero_type) : 0),
        alignment);
    parts.sums_at = parts.codes_at + cells * layout->group * layout->bits / 8;
    parts.bytes = parts.sums_at + (layout->scales_key ? layout->width * sizeof(float) : 0);
    return parts;
}

static size_t packed_bytes(const hs_block_panels *layout)
{
    return hs_divide_up(layout->columns, layout->width) * hs_block_parts_of(layout).bytes;
}

/* Packing */

static void pack_numbers(hs_dtype dtype, const float *numbers, size_t count, void *to, size_t lane,
                         size_t width)
{
    for (size_t i = 0; i < count; i++, lane += width) {
        if (dtype == HS_F32)
            ((float *)to)[lane] = numbers[i];
        else if (dtype == HS_U8)
            ((uint8_t *)to)[lane] = (uint8_t)numbers[i];
        else
            hs_isa_current()->map->cast[HS_F32][dtype](1, (const void *[]){&numbers[i]},
                                                       (uint16_t *)to + lane);
    }
}

static inline uint32_t word_of(const uint8_t *codes, size_t count)
{
    uint64_t bytes = 0;

    memcpy(&bytes, codes, count);
    return (uint32_t)bytes | (uint32_t)(bytes >> 32) << 4;
}

static void pack_codes(const hs_block_panels *layout, const uint8_t *codes, uint32_t *words)
{
    const size_t each = 32 / layout->bits, depth = layout->depth, width = layout->width;
    size_t k = 0;

    for (; k + each <= depth; k += each, words += width)
        *words = each == 8 ? word_of(codes + k, 8) : word_of(codes + k, 4);
    if (k < depth)
        *words = word_of(codes + k, depth - k);
}

/* For codes with no zero points of their own. */
static float sum_of_column(const hs_block_panels *layout, const uint8_t *codes, const float *scales)
{
    double sum = 0;

    for (size_t first = 0; first < layout->depth; first += layout->group) {
        int steps = 0;

        for (size_t k = first; k < HS_MIN(first + layout->group, layout->depth); k++)
            steps += codes[k] - (1 << (layout->bits - 1));
        sum += steps * (double)*scales++;
    }
    return (float)sum;
}

static hs_status pack(const void *given, const void *source, void *packed, hs_error *err)
{
    const hs_block_panels *layout = given;
    const hs_block_matrix *matrix = source;
    const hs_block_parts parts = hs_block_parts_of(layout);

    for (size_t column = 0; column < layout->columns; column++) {
        char *panel = (char *)packed + column / layout->width * parts.bytes;
        const size_t lane = column % layout->width, at = column * parts.groups;

        if (column % 256 == 0)
            HS_TRY(hs_compilation_check(err));
        if (lane == 0)
            memset(panel, 0, parts.bytes);
        pack_numbers((hs_dtype)layout->scale_type, matrix->scales + at, parts.groups, panel, lane,
                     layout->width);
        if (layout->zero_type)
            pack_numbers((hs_dtype)layout->zero_type, matrix->zeros + at, parts.groups,
                         panel + parts.zeros_at, lane, layout->width);
        pack_codes(layout, matrix->codes + column * layout->depth,
                   (uint32_t *)(panel + parts.codes_at) + lane);
        if (layout->scales_key)
            ((float *)(panel + parts.sums_at))[lane] =
                sum_of_column(layout, matrix->codes + column * layout->depth, matrix->scales + at);
    }
    return HS_OK;
}

/* Unpacking */

static void unpack_group(const hs_block_panels *layout, const char *panel_codes, size_t lane, size_t group,
                         uint8_t *codes)
{
    const uint32_t *words =
        (const uint32_t *)panel_codes + group * layout->group * layout->bits / 32 * layout->width + lane;

    for (size_t k = 0; k < layout->group; k += 32 / layout->bits, words += layout->width) {
        const uint32_t halves[] = {*words & 0x0f0f0f0f, *words >> 4 & 0x0f0f0f0f};

        if (layout->bits == 4)
            memcpy(codes + k, halves, sizeof halves);
        else
            memcpy(codes + k, words, sizeof *words);
    }
}

static void round_through(hs_dtype dtype, float *numbers, size_t count)
{
    const hs_map_loops *map = hs_isa_current()->map;
    uint16_t halves[HS_LONGEST_GROUP];

    map->cast[HS_F32][dtype](count, (const void *[]){numbers}, halves);
    map->cast[dtype][HS_F32](count, (const void *[]){halves}, numbers);
}

void hs_block_column(const hs_block_panels *layout, const void *packed, size_t column, float *out,
                     size_t step)
{
    const hs_block_parts parts = hs_block_parts_of(layout);
    const char *panel = (const char *)packed + column / layout->width * parts.bytes;
    const size_t lane = column % layout->width;
    uint8_t codes[HS_LONGEST_GROUP] = {0};
    float weights[HS_LONGEST_GROUP] = {0};

    for (size_t group = 0, k = 0; group < parts.groups; group++, k += layout->group) {
        const size_t at = group * layout->width + lane, count = HS_MIN(layout->group, layout->depth - k);
        const float scale = (float)hs_load_real((hs_dtype)layout->scale_type, panel, at);
        const float zero = layout->zero_type
                               ? (float)hs_load_real((hs_dtype)layout->zero_type, panel + parts.zeros_at, at)
                               : (float)(1 << (layout->bits - 1));

        unpack_group(layout, panel + parts.codes_at, lane, group, codes);
        for (size_t first = 0; first < count; first += HS_BLOCK_CHUNK)
            for (size_t i = 0; i < HS_BLOCK_CHUNK; i++)
                weights[first + i] = ((float)codes[first + i] - zero) * scale;
        if (layout->rounded_to)
            round_through((hs_dtype)layout->rounded_to, weights, count);
        if (step == 1)
            memcpy(out + k, weights, count * sizeof *out);
        else
            for (size_t i = 0; i < count; i++)
                out[(k + i) * step] = weights[i];
    }
}

static void unpack_integers(const hs_block_panels *layout, const void *packed, size_t column, int8_t *out,
                            size_t step)
{
    const hs_block_parts parts = hs_block_parts_of(layout);
    const char *panel = (const char *)packed + column / layout->width * parts.bytes;
    uint8_t codes[HS_LONGEST_GROUP] = {0};

    for (size_t group = 0, k = 0; group < parts.groups; group++) {
        unpack_group(layout, panel + parts.codes_at, column % layout->width, group, codes);
        for (size_t i = 0; i < layout->group && k < layout->depth; i++, k++)
            out[k * step] = (int8_t)(codes[i] - (1 << (layout->bits - 1)));
    }
}

static hs_status unpack(const void *given, const void *packed, void *plain, hs_error *err)
{
    const hs_block_panels *layout = given;

    for (size_t column = 0; column < layout->columns; column++) {
        const size_t at = column * (layout->is_depth_last ? layout->depth : 1);
        const size_t step = layout->is_depth_last ? 1 : layout->columns;

        if (column % 256 == 0)
            HS_TRY(hs_compilation_check(err));
        if (layout->scales_key)
            unpack_integers(layout, packed, column, (int8_t *)plain + at, step);
        else
            hs_block_column(layout, packed, column, (float *)plain + at, step);
    }
    return HS_OK;
}

static const hs_packer packer = {.layout_size = sizeof(hs_block_panels), .pack = pack, .unpack = unpack};

const hs_block_panels *hs_held_block_panels(const hs_constant *constant)
{
    return hs_constant_held_layout(constant, &packer);
}

void hs_plan_block_panels(hs_plan *plan, int input, const hs_block_matrix *matrix)
{
    plan->forms[plan->form_count++] = (hs_form){.input = input,
                                                .packer = &packer,
                                                .layout = &matrix->layout,
                                                .bytes = packed_bytes(&matrix->layout),
                                                .source = matrix};
}
