#include "engine/import/pte/coreml/features.h"

#include <inttypes.h>

#include "engine/import/pte/coreml/schema.h"

enum {
    MOST_ROWS = 1024, /* Core ML allows 128 */
    IMAGE_RANK = 4,
};

hs_pb hs_coreml_find_feature(const hs_coreml_model *model, unsigned field, hs_pb name)
{
    hs_pb rest = model->signature;

    for (hs_pb feature; hs_pb_next_bytes(&rest, field, &feature);)
        if (hs_pb_equal(hs_pb_bytes(feature, COREML_FEATURE_NAME), name))
            return feature;
    return (hs_pb){.document = rest.document};
}

static hs_pb part_of(hs_pb feature, unsigned kind)
{
    return hs_pb_bytes(hs_pb_bytes(feature, COREML_FEATURE_TYPE), kind);
}

hs_dtype hs_coreml_feature_dtype(hs_pb feature)
{
    /* The high half is the kind, and the low half the width. */
    static const struct {
        uint64_t code;
        hs_dtype dtype;
    } known[] = {
        {0x10010, HS_F16}, {0x10020, HS_F32}, {0x10040, HS_F64}, {0x20008, HS_I8}, {0x20020, HS_I32}};
    const uint64_t code = hs_pb_number(part_of(feature, COREML_FEATURE_ARRAY), COREML_ARRAY_DTYPE, 0);

    for (size_t i = 0; i < HS_COUNT_OF(known); i++)
        if (known[i].code == code)
            return known[i].dtype;
    return HS_NO_DTYPE;
}

/* One input */

static hs_shape read_row(hs_pb row, bool is_image, const hs_shape *declared)
{
    hs_pb_numbers dims = {.message = row, .number = COREML_CONTENT, .wire = HS_PB_VARINT};
    hs_shape shape = {0};

    if (is_image)
        return (hs_shape){IMAGE_RANK,
                          {declared->dims[0], declared->dims[1],
                           (int64_t)hs_pb_number(row, COREML_IMAGE_HEIGHT, 0),
                           (int64_t)hs_pb_number(row, COREML_IMAGE_WIDTH, 0)}};
    for (uint64_t size; shape.rank < HS_MAX_RANK && hs_pb_next_number(&dims, &size);)
        shape.dims[shape.rank++] = (int64_t)size;
    return shape;
}

static hs_status read_rows(hs_pb list, bool is_image, const hs_shape *declared, hs_zone *zone,
                           hs_coreml_rows *out, hs_error *err)
{
    const size_t count = hs_pb_count(list, COREML_CONTENT);

    if (count > MOST_ROWS)
        return hs_fail(err, HS_UNSUPPORTED, "it has more than %d enumerated shapes", MOST_ROWS);
    *out = (hs_coreml_rows){.shapes = hs_zone_new(zone, hs_shape, count)};
    if (!out->shapes)
        return hs_out_of_memory(err);
    for (hs_pb row; hs_pb_next_bytes(&list, COREML_CONTENT, &row);) {
        const hs_shape shape = read_row(row, is_image, declared);
        bool fits = shape.rank == declared->rank;

        for (int axis = 0; fits && axis < shape.rank; axis++)
            fits = shape.dims[axis] >= 0 && shape.dims[axis] <= INT32_MAX &&
                   (declared->dims[axis] == HS_UNKNOWN || declared->dims[axis] == shape.dims[axis]);
        if (!fits)
            return hs_fail(err, HS_INVALID, "its enumerated shape %s does not fit the program's, %s",
                           hs_shape_text(&shape).text, hs_shape_text(declared).text);
        out->shapes[out->count++] = shape;
    }
    return HS_OK;
}

/* An open end is written as -1, or as the greatest INT32. */
static hs_status read_range(hs_pb range, int axis, hs_port *port, hs_error *err)
{
    const uint64_t lower = hs_pb_number(range, COREML_RANGE_LOWER, 0),
                   upper = hs_pb_number(range, COREML_RANGE_UPPER, 0);

    if (!range.data || port->shape.dims[axis] != HS_UNKNOWN)
        return HS_OK;
    if (lower > upper || lower >= INT32_MAX)
        return hs_fail(err, HS_INVALID, "the range of its axis %d is empty", axis);
    if (lower == upper)
        port->shape.dims[axis] = (int64_t)lower;
    port->ranges[axis] = (hs_range){(int64_t)lower, upper < INT32_MAX ? (int64_t)upper : 0};
    return HS_OK;
}

static hs_status read_ranges(hs_pb ranges, bool is_image, hs_port *port, hs_error *err)
{
    hs_pb range;

    if (is_image) {
        HS_TRY(read_range(hs_pb_bytes(ranges, COREML_IMAGE_HEIGHT), 2, port, err));
        return read_range(hs_pb_bytes(ranges, COREML_IMAGE_WIDTH), 3, port, err);
    }
    for (int axis = 0; axis < port->shape.rank && hs_pb_next_bytes(&ranges, COREML_CONTENT, &range); axis++)
        HS_TRY(read_range(range, axis, port, err));
    return HS_OK;
}

/* A row may pass a bound that export guessed. */
static void fit_bounds(hs_port *port, const hs_coreml_rows *rows)
{
    for (int axis = 0; port->is_bounded && axis < port->shape.rank; axis++) {
        int64_t *bound = &port->bounds.dims[axis];

        for (size_t i = 0; i < rows->count; i++)
            *bound = HS_MAX(*bound, rows->shapes[i].dims[axis]);
        if (port->shape.dims[axis] != HS_UNKNOWN)
            *bound = port->shape.dims[axis];
        else if (port->ranges[axis].most > 0)
            *bound = HS_MIN(*bound, port->ranges[axis].most);
    }
}

hs_status hs_coreml_read_feature(hs_pb feature, const hs_shape *declared, hs_zone *zone, hs_port *port,
                                 hs_coreml_rows *out_rows, hs_error *err)
{
    const hs_pb image = part_of(feature, COREML_FEATURE_IMAGE);
    const bool is_image = image.data && declared->rank == IMAGE_RANK;
    const hs_pb type = is_image ? image : part_of(feature, COREML_FEATURE_ARRAY);

    port->shape = *declared;
    port->has_ranges = true;
    HS_TRY(read_rows(hs_pb_bytes(type, COREML_FEATURE_ENUMERATED), is_image, declared, zone, out_rows, err));
    HS_TRY(read_ranges(hs_pb_bytes(type, COREML_FEATURE_RANGE), is_image, port, err));
    fit_bounds(port, out_rows);
    return HS_OK;
}

/* All the inputs */

static bool is_repeat(const hs_shape *listed, const hs_shape *row, int input_count)
{
    for (; listed < row; listed += input_count) {
        int same = 0;

        while (same < input_count && hs_shape_equal(&listed[same], &row[same]))
            same++;
        if (same == input_count)
            return true;
    }
    return false;
}

hs_status hs_coreml_list_rows(const hs_coreml_rows *rows, int input_count, hs_zone *names, hs_imported *out,
                              hs_error *err)
{
    size_t count = 0;

    for (int i = 0; i < input_count; i++)
        count = hs_shape_is_known(&out->inputs[i].shape) ? count : HS_MAX(count, rows[i].count);
    for (int i = 0; i < input_count && count > 0; i++)
        if (!hs_shape_is_known(&out->inputs[i].shape) && rows[i].count != count)
            return hs_add_note(
                out, names,
                "its dynamic inputs do not all have equally many enumerated shapes, so none is "
                "listed, and each shape is compiled when it is first asked for",
                err);
    if (count == 0)
        return HS_OK;

    hs_shape *listed = hs_zone_new(names, hs_shape, count * (size_t)input_count), *row = listed;

    if (!listed)
        return hs_out_of_memory(err);
    for (size_t at = 0; at < count; at++) {
        for (int i = 0; i < input_count; i++)
            row[i] = hs_shape_is_known(&out->inputs[i].shape) ? out->inputs[i].shape : rows[i].shapes[at];
        row += is_repeat(listed, row, input_count) ? 0 : input_count;
    }
    out->listed_shapes = listed;
    out->listed_count = (size_t)((row - listed) / input_count);
    return HS_OK;
}
