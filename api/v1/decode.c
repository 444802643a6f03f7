/* decode.c - reads "inputs" or "instances" by following the model's tree, so the text cannot make it
 * recurse any deeper than that is. */
#include <stdlib.h>
#include <string.h>

#include "api/base/names.h"
#include "api/base/text.h"
#include "api/constant_inputs.h"
#include "api/json/cursor.h"
#include "api/json/tensor_text.h"
#include "api/v1/codec.h"

struct reader {
    hs_cursor cursor;
    const hs_served_signature *signature;
    hs_tensor_list *inputs;
    hs_error *err;

    const hs_tree *root; /* what "inputs", or an instance, stands for; or NULL */
    int lone;            /* the only input that must be given, or -1 */
    size_t row, rows;    /* `rows` is 0 for "inputs" */
    bool *given;         /* for each input, in this row */
    size_t bytes_left;   /* each element takes one, so a short body cannot make us allocate much */
};

/* Tensors */

/* Nested arrays do not show the axes after an empty one, so the model supplies those. */
static void add_hidden_axes(const hs_served_port *port, hs_shape *shape)
{
    if (shape->rank == 0 || shape->dims[shape->rank - 1] > 0)
        return;
    for (int axis = shape->rank; axis < port->shape.rank; axis = ++shape->rank)
        shape->dims[axis] = port->is_bounded ? port->bounds.dims[axis] : HS_MAX(port->shape.dims[axis], 0);
}

static hs_status check_rank(const struct reader *r, const hs_served_port *port, const hs_shape *shape)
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

static hs_status measure(const struct reader *r, const hs_served_port *port, hs_shape *shape)
{
    HS_TRY(hs_tensor_text_measure(r->cursor.at, (size_t)(r->cursor.end - r->cursor.at), shape, r->err));
    if (r->rows && shape->rank == HS_MAX_RANK)
        return hs_fail(r->err, HS_INVALID, "the instances stack to a rank over the limit of %d", HS_MAX_RANK);
    if (r->rows) {
        memmove(shape->dims + 1, shape->dims, (size_t)shape->rank++ * sizeof *shape->dims);
        shape->dims[0] = (int64_t)r->rows;
    }
    add_hidden_axes(port, shape);
    return check_rank(r, port, shape);
}

static hs_status allocate(struct reader *r, int index)
{
    const hs_served_port *port = &r->signature->inputs[index];
    hs_tensor *tensor = &r->inputs->tensors[index];
    size_t bytes;

    HS_TRY(measure(r, port, &tensor->shape));
    tensor->dtype = port->dtype;
    HS_TRY(hs_shape_bytes(&tensor->shape, tensor->dtype, &bytes, r->err));
    if (hs_shape_count(&tensor->shape) > r->bytes_left)
        return hs_fail(r->err, HS_INVALID,
                       "it is ragged: its first elements set shape %s, and too few follow",
                       hs_shape_text(&tensor->shape).text);
    r->bytes_left -= hs_shape_count(&tensor->shape);
    return hs_tensor_list_allocate(r->inputs, index, r->err);
}

static hs_status read_elements(struct reader *r, const hs_tensor *tensor)
{
    size_t length;
    const hs_status status = hs_tensor_text_read_nested(r->cursor.at, (size_t)(r->cursor.end - r->cursor.at),
                                                        tensor, &length, r->err);

    r->cursor.at += length;
    return status;
}

/* It belongs to the whole request, so it is not stacked even if every instance repeats it. */
static hs_status read_constant(struct reader *r, const hs_served_port *port)
{
    _Alignas(uint64_t) char element[sizeof(uint64_t)];
    const hs_tensor given = {.dtype = port->dtype, .data = element};

    if (hs_cursor_peek(&r->cursor) == '[')
        return hs_cursor_mismatch(&r->cursor, hs_constant_input_text(port).text, r->err);
    HS_TRY(read_elements(r, &given));
    return hs_constant_input_check(port, &given, r->err);
}

static hs_status read_tensor(struct reader *r, int index)
{
    const hs_tensor *tensor = &r->inputs->tensors[index];
    const char next = hs_cursor_peek(&r->cursor);

    if (r->given[index])
        return hs_fail(r->err, HS_INVALID, "it is given twice");
    r->given[index] = true;
    if (r->signature->inputs[index].constant)
        return read_constant(r, &r->signature->inputs[index]);
    if (next == '{' || next == '"')
        return hs_cursor_mismatch(&r->cursor, "a number or nested arrays of them", r->err);
    if (r->row == 0)
        HS_TRY(allocate(r, index));
    else if (tensor->dtype == HS_NO_DTYPE)
        return hs_fail(r->err, HS_INVALID, "the first instance left it to its default, so all must");

    const hs_tensor part = r->rows ? hs_tensor_row(tensor, r->row) : *tensor;

    return read_elements(r, &part);
}

static hs_status read_port(struct reader *r, int index)
{
    if (read_tensor(r, index) != HS_OK)
        return hs_error_prefix(r->err, "input \"%s\"", r->signature->inputs[index].name);
    return HS_OK;
}

/* Trees */

static hs_status read_tree(struct reader *r, const hs_tree *tree);

static hs_status read_text(struct reader *r, const char *fixed)
{
    json_t *text;

    HS_TRY(hs_cursor_take_string(&r->cursor, "a string", &text, r->err));

    const bool same = strcmp(json_string_value(text), fixed) == 0;

    json_decref(text);
    return same ? HS_OK : hs_fail(r->err, HS_INVALID, "export fixed this argument at \"%s\"", fixed);
}

/* A list may stop short, since its last items may be optional. */
static hs_status read_list(struct reader *r, const hs_tree *list)
{
    int count = 0;

    if (!hs_cursor_take(&r->cursor, "["))
        return hs_cursor_mismatch(&r->cursor, "an array, for a tuple or list", r->err);
    if (hs_cursor_take(&r->cursor, "]"))
        return HS_OK;
    do {
        if (count == list->child_count)
            return hs_fail(r->err, HS_INVALID,
                           "the model takes a tuple or list of %d here, but there are more", count);
        HS_TRY(read_tree(r, &list->children[count++]));
    } while (hs_cursor_take(&r->cursor, ","));
    return hs_cursor_take(&r->cursor, "]") ? HS_OK : hs_cursor_mismatch(&r->cursor, "',' or ']'", r->err);
}

static hs_names keys_of(const hs_tree *dict)
{
    return (hs_names){.kind = "key",
                      .rows = dict->child_count ? &dict->children->key : NULL,
                      .count = (size_t)dict->child_count,
                      .row_size = sizeof *dict};
}

static const hs_tree *find_member(const hs_tree *tree, const char *key)
{
    int index;

    return tree->kind == HS_TREE_DICT && hs_names_have(keys_of(tree), key, &index) ? &tree->children[index]
                                                                                   : NULL;
}

/* An input's name as in v2, wherever it is in the tree; a key of a lone dict argument; or a keyword. */
static hs_status read_root_member(struct reader *r, const char *key)
{
    const hs_names inputs = HS_INPUT_NAMES(r->signature);
    int index;

    if (r->root && !hs_names_have(inputs, key, &index)) {
        const hs_tree *member = find_member(r->root, key);

        member = member ? member : find_member(&r->signature->file->input_tree->children[1], key);
        if (member)
            return read_tree(r, member);
    }
    HS_TRY(hs_names_find(inputs, key, &index, r->err));
    return read_port(r, index);
}

static hs_status read_member(struct reader *r, const hs_tree *dict, const char *key)
{
    int index;

    if (!hs_cursor_take(&r->cursor, ":"))
        return hs_cursor_mismatch(&r->cursor, "':'", r->err);
    if (!dict)
        return read_root_member(r, key);
    HS_TRY(hs_names_find(keys_of(dict), key, &index, r->err));
    return read_tree(r, &dict->children[index]);
}

/* `dict` is NULL for the outermost object. */
static hs_status read_object(struct reader *r, const hs_tree *dict)
{
    if (!hs_cursor_take(&r->cursor, "{"))
        return hs_cursor_mismatch(&r->cursor, "an object, for a dict", r->err);
    if (hs_cursor_take(&r->cursor, "}"))
        return HS_OK;
    do {
        json_t *key;

        HS_TRY(hs_cursor_take_string(&r->cursor, "a key in double quotes", &key, r->err));

        const hs_status status = read_member(r, dict, json_string_value(key));

        json_decref(key);
        HS_TRY(status);
    } while (hs_cursor_take(&r->cursor, ","));
    return hs_cursor_take(&r->cursor, "}") ? HS_OK : hs_cursor_mismatch(&r->cursor, "',' or '}'", r->err);
}

static hs_status read_tree(struct reader *r, const hs_tree *tree)
{
    switch (tree->kind) {
    case HS_TREE_PORT:
        return read_port(r, tree->port);
    case HS_TREE_TEXT:
        return read_text(r, tree->text);
    case HS_TREE_LIST:
        return read_list(r, tree);
    case HS_TREE_DICT:
        return read_object(r, tree);
    case HS_TREE_NONE:
        break;
    }
    return hs_cursor_take(&r->cursor, "null")
               ? HS_OK
               : hs_cursor_mismatch(&r->cursor, "null, since this was None at export", r->err);
}

/* The root */

/* The keyword arguments if there are no others; else the one positional argument, or the list of them. */
static const hs_tree *find_root(const hs_served_signature *signature)
{
    if (!signature->file->input_tree)
        return NULL;

    const hs_tree *positional = &signature->file->input_tree->children[0];

    if (positional->child_count == 0)
        return &signature->file->input_tree->children[1];
    return positional->child_count == 1 ? positional->children : positional;
}

/* Tuples and tensors are both arrays, so only the depth tells a lone tensor from a tuple that holds it. */
static bool is_tuple(const struct reader *r)
{
    if (!r->root || r->root->kind != HS_TREE_LIST || r->root->child_count == 0)
        return false;
    if (r->lone < 0)
        return true;

    const size_t depth = hs_cursor_count_opening_brackets(r->cursor) + (r->rows > 0);
    const size_t rank = (size_t)r->signature->inputs[r->lone].shape.rank;
    const bool comes_first = r->root->children->kind == HS_TREE_PORT && r->root->children->port == r->lone;

    return comes_first ? depth > rank : depth != rank;
}

static hs_status refuse_unnamed(struct reader *r)
{
    hs_cursor_mismatch(&r->cursor, "an object with a key for each input", r->err);
    for (int i = 0; i < r->signature->input_count; i++)
        hs_error_append(r->err, "%s%s", i ? ", " : "; the inputs are ", r->signature->inputs[i].name);
    return HS_INVALID;
}

static bool looks_like_v2(const struct reader *r)
{
    hs_cursor ahead = r->cursor;

    return !r->rows && !is_tuple(r) && hs_cursor_take(&ahead, "[") && hs_cursor_take(&ahead, "{");
}

static hs_status read_root(struct reader *r)
{
    if (looks_like_v2(r))
        return hs_fail(r->err, HS_INVALID,
                       "\"inputs\" is a list that starts with an object; rows go in \"instances\", and "
                       "tensors with a \"name\" and \"data\" go to /v2/models/NAME/infer");
    memset(r->given, 0, (size_t)r->signature->input_count * sizeof *r->given);
    if (hs_cursor_peek(&r->cursor) == '{')
        HS_TRY(read_object(r, NULL));
    else if (is_tuple(r))
        HS_TRY(read_list(r, r->root));
    else
        HS_TRY(r->lone >= 0 ? read_port(r, r->lone) : refuse_unnamed(r));
    for (int i = 0; i < r->signature->input_count; i++)
        if (!r->given[i] && (!hs_is_optional(&r->signature->inputs[i]) || r->inputs->tensors[i].data))
            return hs_refuse_missing(&r->signature->inputs[i], r->err);
    return HS_OK;
}

static hs_status read_instances(struct reader *r)
{
    if (!hs_cursor_take(&r->cursor, "["))
        return hs_cursor_mismatch(&r->cursor, "\"instances\" to be an array of rows", r->err);
    r->rows = hs_cursor_count_elements(r->cursor);
    if (r->rows == 0)
        return hs_fail(r->err, HS_INVALID, "\"instances\" is empty; it needs at least one row");
    for (; r->row < r->rows; r->row++) {
        if (r->row > 0 && !hs_cursor_take(&r->cursor, ","))
            return hs_cursor_mismatch(&r->cursor, "','", r->err);
        if (read_root(r) != HS_OK)
            return hs_error_prefix(r->err, "instances[%zu]", r->row);
    }
    return hs_cursor_take(&r->cursor, "]") ? HS_OK : hs_cursor_mismatch(&r->cursor, "']'", r->err);
}

static hs_status read_all(struct reader *r, bool in_rows)
{
    HS_TRY(in_rows ? read_instances(r) : read_root(r));
    hs_cursor_peek(&r->cursor);
    return r->cursor.at == r->cursor.end ? HS_OK : hs_cursor_mismatch(&r->cursor, "',' or '}'", r->err);
}

static hs_status read_span(hs_request *request, const hs_served_signature *signature,
                           const hs_envelope *envelope, hs_error *err)
{
    const hs_data_span *span = hs_envelope_data(envelope, 0);
    const char *text = envelope->text + span->offset;
    struct reader r = {
        .cursor = {.at = text, .end = text + span->length},
        .signature = signature,
        .inputs = &request->inputs,
        .err = err,
        .root = find_root(signature),
        .lone = hs_lone_input(signature),
        .given = calloc(HS_MAX(signature->input_count, 1), sizeof *r.given),
        .bytes_left = span->length,
    };

    if (!r.given)
        return hs_out_of_memory(err);

    const hs_status status = read_all(&r, request->in_rows);

    free(r.given);
    return status == HS_OK ? HS_OK
                           : hs_error_locate(err, envelope->text, (size_t)(r.cursor.at - envelope->text));
}

static hs_status decode(hs_request *request, const hs_served_signature *signature, hs_request_body body,
                        hs_envelope *envelope, hs_error *err)
{
    if (body.length == 0)
        return hs_fail(err, HS_INVALID,
                       "the body is empty; send {\"instances\": [...]} or {\"inputs\": ...}");
    if (body.json_length != HS_ALL_JSON && body.json_length != body.length)
        return hs_fail(err, HS_INVALID,
                       ":predict takes only JSON; binary tensors go to /v2/models/NAME/infer");
    HS_TRY(hs_envelope_parse(envelope, HS_TENSORS_AT_THE_TOP, body.bytes, body.length, body.max_depth,
                             body.memo, err));
    request->in_rows = json_object_get(envelope->root, "instances") != NULL;
    if (request->in_rows == (json_object_get(envelope->root, "inputs") != NULL))
        return hs_fail(err, HS_INVALID,
                       "the body must be an object with \"instances\" or \"inputs\", but it has %s",
                       request->in_rows ? "both" : "neither");
    if (json_object_size(envelope->root) > 1) {
        HS_TRY(hs_check_signature_name(envelope->root, signature, err));
        request->in_sequence = hs_names_sequence(envelope->root) ||
                               hs_names_sequence(json_object_get(envelope->root, "parameters"));
    }
    HS_TRY(hs_tensor_list_init(&request->inputs, signature->input_count, err));
    HS_TRY(read_span(request, signature, envelope, err));
    return hs_constant_inputs_settle(&request->inputs, signature, err);
}

hs_status hs_v1_decode(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                       hs_error *err)
{
    hs_envelope envelope = {0};

    *request = (hs_request){0};

    const hs_status status = decode(request, model->signature, body, &envelope, err);

    hs_envelope_free(&envelope);
    return status;
}
