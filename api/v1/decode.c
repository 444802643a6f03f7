/* decode.c - reads "inputs" or "instances" by following the model's tree, so the text cannot make it
 * recurse any deeper than that is. */
#include <stdlib.h>
#include <string.h>

#include "api/base/names.h"
#include "api/base/text.h"
#include "api/constant_inputs.h"
#include "api/json/string_text.h"
#include "api/v1/codec.h"
#include "api/v1/photos.h"
#include "api/v1/values.h"

/* Trees */

static hs_status read_tree(hs_v1_reader *r, const hs_tree *tree);

static hs_status read_text(hs_v1_reader *r, const char *fixed)
{
    json_t *text;

    HS_TRY(hs_cursor_take_string(&r->cursor, "a string", &text, r->err));

    const bool same = strcmp(json_string_value(text), fixed) == 0;

    json_decref(text);
    return same ? HS_OK : hs_fail(r->err, HS_INVALID, "export fixed this argument at \"%s\"", fixed);
}

/* A list may stop short, since its last items may be optional. */
static hs_status read_list(hs_v1_reader *r, const hs_tree *list)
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

static size_t column_count(const hs_v1_reader *r)
{
    return r->lone >= 0 ? r->signature->inputs[r->lone].column_count : 0;
}

static hs_status refuse_key(const hs_v1_reader *r, const char *key)
{
    const hs_served_signature *signature = r->signature;
    int index;

    if (column_count(r) > 0)
        return hs_names_find(HS_NAMES("column", signature->inputs[r->lone].columns, column_count(r)), key,
                             &index, r->err);
    hs_names_find(HS_INPUT_NAMES(signature), key, &index, r->err);
    if (signature->file->is_tabular && r->lone >= 0 && !signature->fields)
        hs_error_append(r->err,
                        " To send records, list the names of its columns in the model's \"columns\" setting");
    return HS_INVALID;
}

/* An input's name as in v2, wherever it is in the tree; a key of a lone dict argument; or a keyword. */
static hs_status read_root_member(hs_v1_reader *r, const char *key)
{
    const hs_names inputs = HS_INPUT_NAMES(r->signature);
    int index;

    if (r->root && !hs_names_have(inputs, key, &index)) {
        const hs_tree *member = find_member(r->root, key);

        member = member ? member : find_member(&r->signature->file->input_tree->children[1], key);
        if (member)
            return read_tree(r, member);
    }
    if (!hs_names_have(inputs, key, &index))
        return refuse_key(r, key);
    return hs_v1_read_port(r, index);
}

static hs_status read_member(hs_v1_reader *r, const hs_tree *dict)
{
    hs_string key;
    int64_t field;
    int index;

    HS_TRY(hs_string_text_take(&r->cursor, "a key in double quotes", &r->key, &key, r->err));
    if (!hs_cursor_take(&r->cursor, ":"))
        return hs_cursor_mismatch(&r->cursor, "':'", r->err);
    if (!dict && r->signature->fields && hs_strings_find(r->signature->fields, key, &field))
        return column_count(r) > 0 ? hs_v1_read_cell(r, (size_t)field) : hs_v1_read_port(r, (int)field);
    if (memchr(key.bytes, 0, key.length))
        return hs_fail(r->err, HS_INVALID, "a key holds \\u0000");

    char *name = key.bytes == r->key.data ? r->key.data : hs_buffer_reserve(&r->key, key.length + 1);

    if (!name)
        return hs_out_of_memory(r->err);
    memmove(name, key.bytes, key.length);
    name[key.length] = '\0';
    if (!dict)
        return read_root_member(r, name);
    HS_TRY(hs_names_find(keys_of(dict), name, &index, r->err));
    return read_tree(r, &dict->children[index]);
}

/* `dict` is NULL for the outermost object. */
static hs_status read_object(hs_v1_reader *r, const hs_tree *dict)
{
    if (!hs_cursor_take(&r->cursor, "{"))
        return hs_cursor_mismatch(&r->cursor, "an object, for a dict", r->err);
    if (hs_cursor_take(&r->cursor, "}"))
        return HS_OK;
    do
        HS_TRY(read_member(r, dict));
    while (hs_cursor_take(&r->cursor, ","));
    return hs_cursor_take(&r->cursor, "}") ? HS_OK : hs_cursor_mismatch(&r->cursor, "',' or '}'", r->err);
}

static hs_status read_tree(hs_v1_reader *r, const hs_tree *tree)
{
    switch (tree->kind) {
    case HS_TREE_PORT:
        return hs_v1_read_port(r, tree->port);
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
static bool is_tuple(const hs_v1_reader *r)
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

static hs_status refuse_unnamed(hs_v1_reader *r)
{
    hs_cursor_mismatch(&r->cursor, "an object with a key for each input", r->err);
    for (int i = 0; i < r->signature->input_count; i++)
        hs_error_append(r->err, "%s%s", i ? ", " : "; the inputs are ", r->signature->inputs[i].name);
    return HS_INVALID;
}

static bool looks_like_v2(const hs_v1_reader *r)
{
    hs_cursor ahead = r->cursor;

    return !r->rows && !is_tuple(r) && hs_cursor_take(&ahead, "[") && hs_cursor_take(&ahead, "{");
}

static hs_status read_root(hs_v1_reader *r)
{
    if (looks_like_v2(r))
        return hs_fail(r->err, HS_INVALID,
                       "\"inputs\" is a list that starts with an object; rows go in \"instances\", and "
                       "tensors with a \"name\" and \"data\" go to /v2/models/NAME/infer");
    memset(r->given, 0, ((size_t)r->signature->input_count + column_count(r)) * sizeof *r->given);
    r->cells = 0;
    if (hs_cursor_peek(&r->cursor) == '{')
        HS_TRY(read_object(r, NULL));
    else if (is_tuple(r))
        HS_TRY(read_list(r, r->root));
    else
        HS_TRY(r->lone >= 0 ? hs_v1_read_port(r, r->lone) : refuse_unnamed(r));
    return hs_v1_check_row(r);
}

static hs_status read_instances(hs_v1_reader *r)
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

static hs_status read_all(hs_v1_reader *r, bool in_rows)
{
    HS_TRY(in_rows ? read_instances(r) : read_root(r));
    hs_cursor_peek(&r->cursor);
    return r->cursor.at == r->cursor.end ? HS_OK : hs_cursor_mismatch(&r->cursor, "',' or '}'", r->err);
}

/* That of "instances" or "inputs". */
static hs_cursor value_of(const hs_envelope *envelope)
{
    const hs_data_span *span = hs_envelope_data(envelope, 0);

    return (hs_cursor){.at = envelope->text + span->offset,
                       .end = envelope->text + span->offset + span->length};
}

static hs_status read_span(hs_request *request, const hs_served_signature *signature,
                           const hs_envelope *envelope, hs_error *err)
{
    hs_v1_reader r = {
        .cursor = value_of(envelope),
        .signature = signature,
        .request = request,
        .err = err,
        .root = find_root(signature),
        .lone = hs_lone_input(signature),
        .bytes_left = hs_envelope_data(envelope, 0)->length,
        .key.is_budgeted = true,
    };

    r.given = calloc((size_t)signature->input_count + column_count(&r) + 1, sizeof *r.given);
    if (!r.given)
        return hs_out_of_memory(err);

    const hs_status status = read_all(&r, request->in_rows);

    free(r.given);
    hs_buffer_free(&r.key);
    return status == HS_OK ? HS_OK
                           : hs_error_locate(err, envelope->text, (size_t)(r.cursor.at - envelope->text));
}

static hs_status decode(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                        hs_envelope *envelope, hs_error *err)
{
    const hs_served_signature *signature = model->signature;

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
    if (model->task.takes_photos && hs_v1_brings_photos(value_of(envelope)))
        return hs_v1_read_photos(request, model, body, err);
    HS_TRY(hs_tensor_list_init(&request->inputs, signature->input_count, err));
    HS_TRY(read_span(request, signature, envelope, err));
    return hs_constant_inputs_settle(&request->inputs, signature, err);
}

hs_status hs_v1_decode(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                       hs_error *err)
{
    hs_envelope envelope = {0};

    *request = (hs_request){.strings.base = model->signature->strings};

    const hs_status status = decode(request, model, body, &envelope, err);

    hs_envelope_free(&envelope);
    return status;
}
