#include "daemon/model/listing.h"

#include <stdlib.h>
#include <string.h>

#include "api/base/names.h"
#include "daemon/model/dims.h"
#include "daemon/model/shape_check.h"

/* One way of spelling the rows. `count` also checks everything that does not depend on the row. `fill`
 * changes one input's shape, which starts as the model declares it. */
struct spelling {
    const char *key;
    hs_status (*count)(json_t *setting, const hs_served_signature *signature, size_t *out, hs_error *err);
    hs_status (*fill)(json_t *setting, size_t row, const hs_served_port *input, hs_shape *shape,
                      hs_error *err);
};

/* "shapes": row i of every input is variant i. */

static hs_status count_shapes(json_t *shapes, const hs_served_signature *signature, size_t *out,
                              hs_error *err)
{
    const char *name, *first = NULL;
    json_t *rows;
    int input;

    *out = 1;
    json_object_foreach (shapes, name, rows) {
        HS_TRY(hs_names_find(HS_INPUT_NAMES(signature), name, &input, err));
        if (!json_is_array(json_array_get(rows, 0))) {
            hs_json_describe_mismatch(err, "a list of shapes, such as [[1,16],[4,16]]", rows);
            return hs_error_prefix(err, "input \"%s\"", name);
        }
        if (first && json_array_size(rows) != *out)
            return hs_fail(err, HS_INVALID,
                           "input \"%s\" has %zu rows but \"%s\" has %zu; row i of every input makes "
                           "variant i, so the lists must be equally long",
                           first, *out, name, json_array_size(rows));
        first = first ? first : name;
        *out = json_array_size(rows);
    }
    for (const hs_served_port *port = signature->inputs; port < signature->inputs + signature->input_count;
         port++)
        if (!hs_shape_is_known(&port->shape) && !json_object_get(shapes, port->name))
            return hs_fail(err, HS_INVALID, "input \"%s\" has the dynamic shape %s, so it needs a list too",
                           port->name, hs_shape_text(&port->shape).text);
    return HS_OK;
}

static hs_status fill_from_shapes(json_t *shapes, size_t row, const hs_served_port *input, hs_shape *shape,
                                  hs_error *err)
{
    const json_t *rows = json_object_get(shapes, input->name);

    if (rows && hs_json_read_shape(json_array_get(rows, row), shape, err) != HS_OK)
        return hs_error_prefix(err, "input \"%s\"", input->name);
    /* As in a request. */
    if (input->shape.rank == 0 && shape->rank == 1 && shape->dims[0] == 1)
        shape->rank = 0;
    return HS_OK;
}

/* "dims": every combination, with the last dim changing fastest. */

static hs_status check_sizes(const json_t *sizes, hs_error *err)
{
    int64_t size;

    if (json_array_size(sizes) == 0)
        return hs_json_mismatch(err, "a list of sizes, such as [1,4]", sizes);
    for (size_t i = 0; i < json_array_size(sizes); i++)
        if (!hs_json_read_size(json_array_get(sizes, i), &size))
            return hs_json_mismatch(err, "a whole number that is not negative", json_array_get(sizes, i));
    return HS_OK;
}

static bool has_named_axis(const hs_served_port *input)
{
    for (int axis = 0; axis < input->shape.rank; axis++)
        if (input->dim_names[axis])
            return true;
    return false;
}

static hs_status check_fixed_by_dims(const json_t *dims, const hs_served_port *input, hs_error *err)
{
    if (input->shape.rank == HS_UNKNOWN)
        return hs_fail(err, HS_INVALID, "input \"%s\" has no declared rank; list \"shapes\" instead",
                       input->name);
    for (int axis = 0; axis < input->shape.rank; axis++) {
        const char *name = input->dim_names[axis];

        /* A program does not say which of its axes vary, so those that are given no name keep their bounds.
         */
        if (input->shape.dims[axis] != HS_UNKNOWN || (input->is_bounded && !name && has_named_axis(input)))
            continue;
        if (!name)
            return hs_fail(err, HS_INVALID,
                           "axis %d of input \"%s\" is dynamic and has no name; name it with \"axes\"", axis,
                           input->name);
        if (!json_object_get(dims, name))
            return hs_fail(err, HS_INVALID, "dim \"%s\" (axis %d of input \"%s\") needs a list of sizes too",
                           name, axis, input->name);
    }
    return HS_OK;
}

static hs_status count_dims(json_t *dims, const hs_served_signature *signature, size_t *out, hs_error *err)
{
    const char *name;
    json_t *sizes;

    *out = 1;
    json_object_foreach (dims, name, sizes) {
        HS_TRY(hs_dim_check(signature, name, err));
        if (check_sizes(sizes, err) != HS_OK)
            return hs_error_prefix(err, "dim \"%s\"", name);
        if (__builtin_mul_overflow(*out, json_array_size(sizes), out))
            *out = SIZE_MAX;
    }
    for (int i = 0; i < signature->input_count; i++)
        HS_TRY(check_fixed_by_dims(dims, &signature->inputs[i], err));
    return HS_OK;
}

static hs_status fill_from_dims(json_t *dims, size_t row, const hs_served_port *input, hs_shape *shape,
                                hs_error *err)
{
    size_t stride = 1;
    const char *name;
    json_t *sizes;

    (void)err;
    if (input->is_bounded)
        *shape = input->bounds;
    json_object_foreach (dims, name, sizes) {
        stride *= json_array_size(sizes);
    }
    json_object_foreach (dims, name, sizes) {
        stride /= json_array_size(sizes);
        for (int axis = 0; axis < shape->rank; axis++)
            if (input->dim_names[axis] && strcmp(input->dim_names[axis], name) == 0)
                hs_json_read_size(json_array_get(sizes, row / stride), &shape->dims[axis]);
        row %= stride;
    }
    return HS_OK;
}

/* Listing */

static const struct spelling by_shapes = {.key = "shapes", .count = count_shapes, .fill = fill_from_shapes};
static const struct spelling by_dims = {.key = "dims", .count = count_dims, .fill = fill_from_dims};

static hs_status list_row(hs_compiler *compiler, hs_served_port *inputs, const struct spelling *spelling,
                          json_t *setting, size_t row, const atomic_bool *cancel, hs_error *err)
{
    const hs_served_signature *signature = compiler->signature;
    hs_shape *shapes = calloc(HS_MAX(signature->input_count, 1), sizeof *shapes);
    hs_status status = shapes ? HS_OK : hs_out_of_memory(err);

    for (int i = 0; status == HS_OK && i < signature->input_count; i++) {
        shapes[i] = signature->inputs[i].shape;
        status = spelling->fill(setting, row, &signature->inputs[i], &shapes[i], err);
        /* To list another size for an axis is to say that it varies. */
        if (status == HS_OK)
            inputs[i].fixed_axes &= ~hs_off_bound_axes(&inputs[i], &shapes[i]);
    }
    if (status == HS_OK)
        status = hs_compiler_list(compiler, shapes, cancel, err);
    free(shapes);
    return status;
}

static hs_status list_rows(hs_compiler *compiler, hs_served_port *inputs, const struct spelling *spelling,
                           json_t *setting, const atomic_bool *cancel, hs_error *err)
{
    size_t count;

    HS_TRY(spelling->count(setting, compiler->signature, &count, err));
    if (count > HS_MAX_LISTED)
        return hs_fail(err, HS_INVALID, "that makes more than %d variants; list fewer", HS_MAX_LISTED);
    for (size_t row = 0; row < count; row++) {
        if (list_row(compiler, inputs, spelling, setting, row, cancel, err) != HS_OK)
            return hs_error_prefix(err, "row %zu", row);
    }
    return HS_OK;
}

static hs_status list_enumerated(hs_compiler *compiler, const atomic_bool *cancel, hs_error *err)
{
    const hs_signature *file = compiler->signature->file;

    for (size_t row = 0; row < file->listed_count; row++)
        if (hs_compiler_list(compiler, &file->listed_shapes[row * (size_t)file->input_count], cancel, err) !=
            HS_OK)
            return hs_error_prefix(err, "the file's enumerated shapes: row %zu", row);
    return HS_OK;
}

static bool is_static(const hs_served_signature *signature)
{
    for (int i = 0; i < signature->input_count; i++)
        if (!hs_shape_is_known(&signature->inputs[i].shape))
            return false;
    return true;
}

hs_status hs_list_variants(hs_compiler *compiler, hs_served_port *inputs, const hs_model_settings *settings,
                           const atomic_bool *cancel, hs_error *err)
{
    const struct spelling *spelling = settings->dims ? &by_dims : &by_shapes;
    json_t *setting = settings->dims ? settings->dims : settings->shapes;

    if (setting) {
        if (list_rows(compiler, inputs, spelling, setting, cancel, err) != HS_OK)
            return hs_error_prefix(err, "\"%s\"", spelling->key);
    } else if (compiler->signature->file->listed_count > 0) {
        HS_TRY(list_enumerated(compiler, cancel, err));
    } else if (settings->pad.dims) {
        return hs_fail(err, HS_INVALID,
                       "\"pad\" needs sizes to pad up to; list them with \"shapes\" or \"dims\"");
    } else if (is_static(compiler->signature)) {
        HS_TRY(list_row(compiler, inputs, &by_shapes, NULL, 0, cancel, err));
    } else if (settings->unlisted == HS_UNLISTED_REJECT) {
        return hs_fail(err, HS_INVALID,
                       "\"unlisted\" is \"reject\" but nothing is listed, so no request could match; add "
                       "\"shapes\" or \"dims\"");
    }
    return HS_OK;
}
