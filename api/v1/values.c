#include "api/v1/values.h"

#include "api/constant_inputs.h"
#include "api/json/string_text.h"
#include "api/json/tensor_text.h"

/* Nested arrays do not show the axes after an empty one, so the model supplies those. */
static void add_hidden_axes(const hs_served_port *port, hs_shape *shape)
{
    if (shape->rank == 0 || shape->dims[shape->rank - 1] > 0)
        return;
    for (int axis = shape->rank; axis < port->shape.rank; axis = ++shape->rank)
        shape->dims[axis] = port->is_bounded ? port->bounds.dims[axis] : HS_MAX(port->shape.dims[axis], 0);
}

static hs_status check_rank(const hs_v1_reader *r, const hs_served_port *port, const hs_shape *shape)
{
    if (port->shape.rank == HS_UNKNOWN || port->shape.rank == shape->rank)
        return HS_OK;
    hs_error_set(r->err, HS_INVALID, "%s shape %s, but the model takes %s, of rank %d",
                 r->rows ? "the instances stack to" : "its nesting gives", hs_shape_text(shape).text,
                 hs_shape_text(&port->shape).text, port->shape.rank);
    if (r->rows && port->shape.rank == shape->rank - 1)
        hs_error_append(r->err, "; to send tensors whole, use \"inputs\"");
    return HS_INVALID;
}

static hs_status measure(const hs_v1_reader *r, const hs_served_port *port, hs_shape *shape)
{
    HS_TRY(hs_tensor_text_measure(r->cursor.at, (size_t)(r->cursor.end - r->cursor.at), shape, r->err));
    if (r->rows && shape->rank == HS_MAX_RANK)
        return hs_fail(r->err, HS_INVALID, "the instances stack to a rank over the limit of %d", HS_MAX_RANK);
    if (r->rows) {
        memmove(shape->dims + 1, shape->dims, (size_t)shape->rank++ * sizeof *shape->dims);
        shape->dims[0] = (int64_t)r->rows;
    }
    /* A scalar stands for a row of one. */
    if (hs_is_column(&port->shape) && (r->rows || r->signature->file->is_tabular))
        while (shape->rank < port->shape.rank)
            shape->dims[shape->rank++] = 1;
    add_hidden_axes(port, shape);
    return check_rank(r, port, shape);
}

static hs_status allocate(hs_v1_reader *r, int index)
{
    const hs_served_port *port = &r->signature->inputs[index];
    hs_tensor *tensor = &r->request->inputs.tensors[index];
    size_t bytes;

    HS_TRY(measure(r, port, &tensor->shape));
    tensor->dtype = port->dtype;
    HS_TRY(hs_shape_bytes(&tensor->shape, tensor->dtype, &bytes, r->err));
    if (hs_shape_count(&tensor->shape) > r->bytes_left)
        return hs_fail(r->err, HS_INVALID,
                       "it is ragged: its first elements set shape %s, and too few follow",
                       hs_shape_text(&tensor->shape).text);
    r->bytes_left -= hs_shape_count(&tensor->shape);
    return hs_tensor_list_allocate(&r->request->inputs, index, r->err);
}

static hs_status read_elements(hs_v1_reader *r, const hs_tensor *tensor)
{
    size_t length;
    const hs_status status = hs_tensor_text_read_nested(r->cursor.at, (size_t)(r->cursor.end - r->cursor.at),
                                                        tensor, &length, r->err);

    r->cursor.at += length;
    return status;
}

/* It belongs to the whole request, so it is not stacked even if every instance repeats it. */
static hs_status read_constant(hs_v1_reader *r, const hs_served_port *port)
{
    _Alignas(uint64_t) char element[sizeof(uint64_t)];
    const hs_tensor given = {.dtype = port->dtype, .data = element};

    if (hs_cursor_peek(&r->cursor) == '[')
        return hs_cursor_mismatch(&r->cursor, hs_constant_input_text(port).text, r->err);
    HS_TRY(read_elements(r, &given));
    return hs_constant_input_check(port, &given, r->err);
}

static hs_status read_values(hs_v1_reader *r, const hs_served_port *port, const hs_tensor *tensor)
{
    const char next = hs_cursor_peek(&r->cursor);

    if (port->is_text)
        return hs_string_text_read_nested(&r->cursor, tensor, &r->request->strings, r->err);
    /* A table's flags were numbers when the model was fitted. */
    if (r->signature->fields && tensor->shape.rank == 0 &&
        (hs_cursor_take(&r->cursor, "true") || hs_cursor_take(&r->cursor, "false"))) {
        hs_store_int(tensor->dtype, tensor->data, 0, next == 't');
        return HS_OK;
    }
    return read_elements(r, tensor);
}

static hs_status read_tensor(hs_v1_reader *r, int index)
{
    const hs_tensor *tensor = &r->request->inputs.tensors[index];
    const hs_served_port *port = &r->signature->inputs[index];
    const char next = hs_cursor_peek(&r->cursor);

    if (r->given[index])
        return hs_fail(r->err, HS_INVALID, "it is given twice");
    r->given[index] = true;
    if (port->constant)
        return read_constant(r, port);
    if (!port->is_text && (next == '{' || next == '"'))
        return hs_cursor_mismatch(&r->cursor, "a number or nested arrays of them", r->err);
    if (r->row == 0)
        HS_TRY(allocate(r, index));
    else if (tensor->dtype == HS_NO_DTYPE)
        return hs_fail(r->err, HS_INVALID, "the first instance left it to its default, so all must");

    hs_tensor part = r->rows ? hs_tensor_row(tensor, r->row) : *tensor;

    if (hs_is_column(&port->shape))
        for (const size_t depth = hs_cursor_count_opening_brackets(r->cursor);
             (size_t)part.shape.rank > depth && part.shape.dims[part.shape.rank - 1] == 1;)
            part.shape.rank--;
    return read_values(r, port, &part);
}

hs_status hs_v1_read_port(hs_v1_reader *r, int index)
{
    if (read_tensor(r, index) != HS_OK)
        return hs_error_prefix(r->err, "input \"%s\"", r->signature->inputs[index].name);
    return HS_OK;
}

/* Records for a lone input */

static hs_status allocate_table(hs_v1_reader *r, const hs_served_port *port, hs_tensor *table)
{
    const size_t rows = HS_MAX(r->rows, 1);

    /* A body that is too short for all its rows lacks a column before it has passed this many. */
    *table = (hs_tensor){
        .dtype = port->dtype,
        .shape = {
            2, {(int64_t)HS_MIN(rows, r->bytes_left / port->column_count + 1), (int64_t)port->column_count}}};
    HS_TRY(hs_tensor_list_allocate(&r->request->inputs, r->lone, r->err));
    table->shape.dims[0] = (int64_t)rows;
    return HS_OK;
}

static hs_status read_cell(hs_v1_reader *r, const hs_served_port *port, size_t column)
{
    hs_tensor *table = &r->request->inputs.tensors[r->lone];
    bool *is_given = &r->given[(size_t)r->signature->input_count + column];

    if (*is_given || (r->given[r->lone] && r->cells == 0))
        return hs_fail(r->err, HS_INVALID, "it is given twice");
    *is_given = r->given[r->lone] = true;
    r->cells++;
    if (!table->data)
        HS_TRY(allocate_table(r, port, table));
    if (table->shape.dims[1] != (int64_t)port->column_count)
        return hs_fail(r->err, HS_INVALID, "the first instance did not have one value for each column");
    if (hs_cursor_peek(&r->cursor) == '[')
        return hs_cursor_mismatch(&r->cursor, "one value, as each record is one row", r->err);

    const size_t at = r->row * port->column_count + column;

    return read_values(
        r, port,
        &(hs_tensor){.dtype = table->dtype, .data = (char *)table->data + at * hs_dtype_size(table->dtype)});
}

hs_status hs_v1_read_cell(hs_v1_reader *r, size_t column)
{
    const hs_served_port *port = &r->signature->inputs[r->lone];

    return read_cell(r, port, column) == HS_OK
               ? HS_OK
               : hs_error_prefix(r->err, "column \"%s\"", port->columns[column]);
}

hs_status hs_v1_check_row(const hs_v1_reader *r)
{
    const hs_served_signature *signature = r->signature;
    const hs_served_port *lone = &signature->inputs[HS_MAX(r->lone, 0)];

    if (r->lone >= 0 && r->cells < lone->column_count && (r->cells > 0 || !r->given[r->lone]))
        for (size_t i = 0; i < lone->column_count; i++)
            if (!r->given[(size_t)signature->input_count + i])
                return hs_fail(r->err, HS_INVALID, "column \"%s\" is missing%s", lone->columns[i],
                               hs_dtype_is_float(lone->dtype) ? "; write null for a number that is not known"
                                                              : "");
    for (int i = 0; i < signature->input_count; i++)
        if (!r->given[i] && (!hs_is_optional(&signature->inputs[i]) || r->request->inputs.tensors[i].data))
            return hs_refuse_missing(&signature->inputs[i], r->err);
    return HS_OK;
}
