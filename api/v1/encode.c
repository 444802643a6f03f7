/* encode.c - writes "outputs" or "predictions", in the structure that the model returned. */
#include "api/image/photos.h"
#include "api/json/string_text.h"
#include "api/json/tensor_text.h"
#include "api/v1/codec.h"

enum {
    MAX_EMPTY_ARRAYS =
        1 << 20, /* in one output. They take no memory in the run, so no other limit sees them */
};

struct writer {
    hs_buffer *out;
    const hs_result *result;
    size_t row;    /* of "predictions" */
    hs_error *err; /* its status is HS_OK until a string cannot be written */
};

/* `key` is NULL in an array. */
static void begin_item(hs_buffer *out, int position, const char *key)
{
    hs_buffer_append_text(out, position ? "," : "");
    if (key) {
        hs_json_write_text(out, key);
        hs_buffer_append_text(out, ":");
    }
}

static void write_number(const struct writer *w, const hs_tensor *scalar)
{
    char *start = hs_buffer_reserve(w->out, hs_tensor_text_bound(scalar));

    if (start)
        w->out->length += (size_t)(hs_tensor_text_write_bare(scalar, w->result->strict_json, start) - start);
}

static void write_classes(const struct writer *w, const hs_served_port *port, const hs_tensor *scores)
{
    hs_buffer_append_text(w->out, "{");
    for (size_t i = 0; i < port->label_count; i++) {
        const hs_tensor score = hs_tensor_row(scores, i);

        begin_item(w->out, i > 0, port->labels[i]);
        write_number(w, &score);
    }
    hs_buffer_append_text(w->out, "}");
}

static void write_nested(const struct writer *w, const hs_served_port *port, const hs_tensor *tensor)
{
    if (tensor->shape.rank > !port->is_text) {
        hs_buffer_append_text(w->out, "[");
        for (size_t i = 0; i < (size_t)tensor->shape.dims[0] && !w->out->failed; i++) {
            const hs_tensor row = hs_tensor_row(tensor, i);

            hs_buffer_append_text(w->out, i ? "," : "");
            write_nested(w, port, &row);
        }
        hs_buffer_append_text(w->out, "]");
    } else if (port->is_text) {
        if (hs_string_text_write(w->out, tensor, &w->result->request->strings, w->err) != HS_OK) {
            hs_error_prefix(w->err, "output \"%s\"", port->name);
            w->out->failed = true;
        }
    } else if (port->is_map) {
        write_classes(w, port, tensor);
    } else if (tensor->shape.rank == 1) {
        hs_write_elements(w->out, tensor, w->result->strict_json);
    } else {
        write_number(w, tensor);
    }
}

static void write_port(const struct writer *w, int index)
{
    const hs_tensor *whole = &w->result->outputs[index];
    const hs_tensor part = w->result->request->in_rows ? hs_tensor_row(whole, w->row) : *whole;

    write_nested(w, &w->result->model->signature->outputs[index], &part);
}

static void write_tree(const struct writer *w, const hs_tree *tree)
{
    const bool is_dict = tree->kind == HS_TREE_DICT;

    if (tree->kind == HS_TREE_PORT) {
        write_port(w, tree->port);
    } else if (tree->kind == HS_TREE_NONE) {
        hs_buffer_append_text(w->out, "null");
    } else if (tree->kind == HS_TREE_TEXT) {
        hs_json_write_text(w->out, tree->text);
    } else {
        hs_buffer_append_text(w->out, is_dict ? "{" : "[");
        for (int i = 0; i < tree->child_count; i++) {
            begin_item(w->out, i, tree->children[i].key);
            write_tree(w, &tree->children[i]);
        }
        hs_buffer_append_text(w->out, is_dict ? "}" : "]");
    }
}

static void write_root(const struct writer *w)
{
    const hs_served_signature *signature = w->result->model->signature;

    if (signature->file->output_tree) {
        write_tree(w, signature->file->output_tree);
    } else if (signature->output_count == 1) {
        write_port(w, 0);
    } else {
        hs_buffer_append_text(w->out, "{");
        for (int i = 0; i < signature->output_count; i++) {
            begin_item(w->out, i, signature->outputs[i].name);
            write_port(w, i);
        }
        hs_buffer_append_text(w->out, "}");
    }
}

static void write_predictions(struct writer *w)
{
    const size_t rows =
        w->result->model->signature->output_count ? (size_t)w->result->outputs->shape.dims[0] : 0;

    hs_buffer_append_text(w->out, "[");
    for (; w->row < rows && !w->out->failed; w->row++) {
        hs_buffer_append_text(w->out, w->row ? "," : "");
        write_root(w);
    }
    hs_buffer_append_text(w->out, "]");
}

static size_t empty_array_count(hs_shape shape)
{
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] == 0) {
            shape.rank = axis;
            return hs_shape_count(&shape);
        }
    }
    return 0;
}

static hs_status check_writable(const hs_result *result, int index, hs_error *err)
{
    const hs_shape *shape = &result->outputs[index].shape, *first = &result->outputs->shape;
    const hs_served_port *ports = result->model->signature->outputs;

    if (empty_array_count(*shape) > MAX_EMPTY_ARRAYS)
        return hs_fail(err, HS_TOO_LARGE, "output \"%s\" has shape %s, which is over %d empty arrays; use v2",
                       ports[index].name, hs_shape_text(shape).text, MAX_EMPTY_ARRAYS);
    if (!result->request->in_rows || (shape->rank > 0 && shape->dims[0] == first->dims[0]))
        return HS_OK;
    hs_error_set(err, HS_INVALID, "the answer does not split into rows, since output \"%s\" has shape %s",
                 ports[index].name, hs_shape_text(shape).text);
    if (shape->rank > 0)
        hs_error_append(err, " and \"%s\" has %s", ports->name, hs_shape_text(first).text);
    return hs_error_append(err, "; send \"inputs\" in place of \"instances\"");
}

hs_status hs_v1_encode(const hs_result *result, hs_message *out, hs_error *err)
{
    struct writer w = {.out = &out->body, .result = result, .err = err};

    for (int i = 0; result->request->image.count == 0 && i < result->model->signature->output_count; i++)
        HS_TRY(check_writable(result, i, err));
    *out = hs_answer_begin(result);
    err->status = HS_OK;
    hs_buffer_append_text(w.out, result->request->in_rows ? "{\"predictions\":" : "{\"outputs\":");
    if (result->request->image.count > 0)
        hs_write_photo_answers(w.out, result);
    else if (result->request->in_rows)
        write_predictions(&w);
    else
        write_root(&w);
    hs_buffer_append_text(w.out, "}");
    if (err->status != HS_OK)
        hs_message_free(out);
    return err->status;
}

const hs_codec hs_v1_codec = {
    .decode = hs_v1_decode, .encode = hs_v1_encode, .encode_error = hs_message_error};
