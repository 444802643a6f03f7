#include "api/json/json.h"

#include <stdlib.h>
#include <string.h>

#include "api/base/text.h"
#include "api/json/number/print.h"
#include "api/json/tensor_text.h"

json_t *hs_json_text(const char *text)
{
    json_t *string = json_string(text);
    hs_buffer mended = {0};

    if (string)
        return string;
    while (*text) {
        size_t length = hs_utf8_length(text);

        if (length > 0)
            hs_buffer_append(&mended, text, length);
        else
            hs_buffer_append_text(&mended, "\xef\xbf\xbd");
        text += HS_MAX(length, 1);
    }
    string = mended.failed ? NULL : json_stringn(mended.data, mended.length);
    hs_buffer_free(&mended);
    return string;
}

json_t *hs_json_shape(const hs_shape *shape)
{
    /* The protocol cannot say that a rank is unknown, and [] would claim a scalar. */
    if (shape->rank == HS_UNKNOWN)
        return json_pack("[i]", HS_UNKNOWN);

    json_t *dims = json_array();

    for (int axis = 0; axis < shape->rank; axis++)
        hs_json_push(&dims, json_integer(shape->dims[axis]));
    return dims;
}

json_t *hs_json_tensor_header(const hs_served_port *port, const hs_shape *shape)
{
    return json_pack("{so ss so}", "name", hs_json_text(port->name), "datatype", hs_datatype_of(port),
                     "shape", hs_json_shape(shape));
}

static json_t *names_json(const char *const *names, size_t count, bool are_integers)
{
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++)
        hs_json_push(&list,
                     are_integers ? json_integer(strtoll(names[i], NULL, 10)) : hs_json_text(names[i]));
    return list;
}

json_t *hs_json_port(const hs_served_port *port)
{
    json_t *object = hs_json_tensor_header(port, &port->shape);

    if (port->columns)
        hs_json_put(&object, "columns", names_json(port->columns, port->column_count, false));
    if (port->labels)
        hs_json_put(&object, "classes",
                    names_json(port->labels, port->label_count, port->has_integer_labels));
    return object;
}

json_t *hs_json_ports(const hs_served_port *ports, int count)
{
    json_t *list = json_array();

    for (int i = 0; i < count; i++)
        hs_json_push(&list, hs_json_port(&ports[i]));
    return list;
}

void hs_json_push(json_t **array, json_t *value)
{
    if (json_array_append_new(*array, value) != 0) {
        json_decref(*array);
        *array = NULL;
    }
}

void hs_json_put(json_t **object, const char *key, json_t *value)
{
    if (json_object_set_new(*object, key, value) != 0) {
        json_decref(*object);
        *object = NULL;
    }
}

void hs_json_put_text(json_t **object, const char *key, json_t *value)
{
    json_t *mended = hs_json_text(key);

    hs_json_put(object, json_string_value(mended), value);
    json_decref(mended);
}

static int append_dumped(const char *text, size_t length, void *out)
{
    hs_buffer_append(out, text, length);
    return 0;
}

void hs_json_write(hs_buffer *out, json_t *value, size_t flags)
{
    if (!value || json_dump_callback(value, append_dumped, out, flags | JSON_COMPACT | JSON_ENCODE_ANY) != 0)
        out->failed = true;
    json_decref(value);
}

void hs_json_write_text(hs_buffer *out, const char *text)
{
    const size_t length = strlen(text);

    if (!hs_needs_no_escape(text, length)) {
        hs_json_write(out, hs_json_text(text), 0);
        return;
    }
    hs_buffer_append_text(out, "\"");
    hs_buffer_append(out, text, length);
    hs_buffer_append_text(out, "\"");
}

void hs_json_write_size(hs_buffer *out, uint64_t size)
{
    char *start = hs_buffer_reserve(out, sizeof "18446744073709551615" + HS_PRINT_OVERRUN);

    if (start)
        out->length += (size_t)(hs_print_integer(false, size, start) - start);
}

const char *hs_json_name(const json_t *value)
{
    const char *text = json_string_value(value);

    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

bool hs_json_read_size(const json_t *value, int64_t *out)
{
    if (json_is_integer(value)) {
        *out = json_integer_value(value);
        return *out >= 0;
    }

    double real = json_real_value(value);

    if (!json_is_real(value) || real < 0 || real > 0x1p53)
        return false;
    *out = (int64_t)real;
    return (double)*out == real;
}

hs_status hs_json_read_shape(const json_t *value, hs_shape *out, hs_error *err)
{
    if (!json_is_array(value))
        return hs_json_mismatch(err, "a list of sizes, such as [1,3]", value);
    if (json_array_size(value) > HS_MAX_RANK)
        return hs_fail(err, HS_INVALID, "rank %zu is over the limit of %d", json_array_size(value),
                       HS_MAX_RANK);
    *out = (hs_shape){.rank = (int)json_array_size(value)};
    for (int axis = 0; axis < out->rank; axis++) {
        const json_t *dim = json_array_get(value, axis);

        if (!hs_json_read_size(dim, &out->dims[axis])) {
            hs_json_describe_mismatch(err, "a whole number that is not negative", dim);
            return hs_error_prefix(err, "axis %d", axis);
        }
    }
    return HS_OK;
}

void hs_json_describe_mismatch(hs_error *err, const char *wanted, const json_t *found)
{
    enum {
        MAX_QUOTED = 60,
    };
    hs_buffer text = {0};

    hs_error_set(err, HS_INVALID, "expected %s, but ", wanted);
    if (!found) {
        hs_error_append(err, "it is missing");
        return;
    }
    json_dump_callback(found, append_dumped, &text, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    hs_error_append(err, "found %.*s%s", (int)HS_MIN(text.length, MAX_QUOTED), text.data ? text.data : "",
                    text.length > MAX_QUOTED ? "..." : "");
    hs_buffer_free(&text);
}

/* In pieces, so that a cancelled buffer is noticed. Each piece's "[" is written over the "]" before it. */
void hs_write_elements(hs_buffer *out, const hs_tensor *tensor, bool strict_json)
{
    const size_t count = hs_shape_count(&tensor->shape), most = 1 << 16;

    hs_buffer_reserve(out, hs_tensor_text_bound(tensor));
    for (size_t done = 0; (done == 0 || done < count) && hs_buffer_reserve(out, 0); done += most) {
        const hs_tensor piece = {.dtype = tensor->dtype,
                                 .shape = {1, {(int64_t)HS_MIN(count - done, most)}},
                                 .data = done ? (char *)tensor->data + done * hs_dtype_size(tensor->dtype)
                                              : tensor->data};
        char *start = out->data + out->length - (done > 0);

        out->length = (size_t)(hs_tensor_text_write(&piece, strict_json, start) - out->data);
        *start = done > 0 ? ',' : '[';
    }
}

json_t *hs_json_field(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key);

    return json_is_null(value) ? NULL : value;
}

hs_status hs_json_bad_field(hs_error *err, const char *key, const char *wanted, const json_t *found)
{
    hs_json_describe_mismatch(err, wanted, found);
    hs_error_prefix(err, "\"%s\"", key);
    return HS_INVALID;
}
