#include "api/oip/classification.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

hs_shape hs_classes_shape(const hs_tensor *scores, size_t wanted, bool is_batched)
{
    const size_t count = hs_shape_count(&scores->shape);

    if (!is_batched && (scores->shape.rank < 2 || scores->shape.dims[0] < 2))
        return (hs_shape){1, {(int64_t)HS_MIN(wanted, count)}};

    const int64_t rows = scores->shape.dims[0];

    return (hs_shape){2, {rows, rows > 0 ? (int64_t)HS_MIN(wanted, count / (size_t)rows) : 0}};
}

/* Positive if a's is the greater. NaN is the least. */
static int compare(const hs_tensor *row, size_t a, size_t b)
{
    if (hs_dtype_is_float(row->dtype)) {
        const double x = hs_load_real(row->dtype, row->data, a), y = hs_load_real(row->dtype, row->data, b);

        return isunordered(x, y) ? !isnan(x) - !isnan(y) : (x > y) - (x < y);
    }

    const uint64_t bias = hs_dtype_is_signed(row->dtype) ? UINT64_C(1) << 63 : 0;
    const uint64_t x = (uint64_t)hs_load_int(row->dtype, row->data, a) ^ bias;
    const uint64_t y = (uint64_t)hs_load_int(row->dtype, row->data, b) ^ bias;

    return (x > y) - (x < y);
}

static int greatest_first(const void *a, const void *b, void *row)
{
    const size_t left = *(const size_t *)a, right = *(const size_t *)b;
    const int order = compare(row, right, left);

    return order != 0 ? order : (left > right) - (left < right);
}

static json_t *describe(const hs_tensor *row, size_t index, const hs_labels *labels)
{
    const char *label = json_string_value(json_array_get(labels ? labels->names : NULL, index));
    const char *colon = label && *label ? ":" : "";
    const int64_t whole = hs_dtype_is_float(row->dtype) ? 0 : hs_load_int(row->dtype, row->data, index);

    label = label ? label : "";
    if (hs_dtype_is_float(row->dtype))
        return json_sprintf("%f:%zu%s%s", hs_load_real(row->dtype, row->data, index), index, colon, label);
    if (hs_dtype_is_signed(row->dtype))
        return json_sprintf("%" PRId64 ":%zu%s%s", whole, index, colon, label);
    return json_sprintf("%" PRIu64 ":%zu%s%s", (uint64_t)whole, index, colon, label);
}

static void write_binary(hs_buffer *out, json_t *text)
{
    const uint32_t length = (uint32_t)json_string_length(text);

    out->failed |= !text;
    hs_buffer_append(out, &length, sizeof length);
    hs_buffer_append(out, json_string_value(text), length);
    json_decref(text);
}

void hs_classes_write(hs_buffer *out, const hs_tensor *scores, const hs_shape *shape, const hs_labels *labels,
                      bool as_binary)
{
    const size_t kept = (size_t)shape->dims[shape->rank - 1],
                 rows = kept > 0 ? hs_shape_count(shape) / kept : 0;
    const size_t width = rows > 0 ? hs_shape_count(&scores->shape) / rows : 0;
    size_t sorting_bytes; /* the order, and qsort's copy of it */
    hs_tensor row = *scores;

    if (__builtin_mul_overflow(width, 2 * sizeof(size_t), &sorting_bytes) || !hs_memory_take(sorting_bytes)) {
        out->failed = true;
        return;
    }

    size_t *order = calloc(width + 1, sizeof *order);

    out->failed |= !order;
    hs_buffer_append_text(out, as_binary ? "" : "[");
    for (size_t r = 0; order && r < rows && !out->failed; r++) {
        row.data = (char *)scores->data + r * width * hs_dtype_size(row.dtype);
        for (size_t i = 0; i < width; i++)
            order[i] = i;
        qsort_r(order, width, sizeof *order, greatest_first, &row);
        for (size_t i = 0; i < kept; i++) {
            hs_buffer_append_text(out, as_binary || r + i == 0 ? "" : ",");
            if (as_binary)
                write_binary(out, describe(&row, order[i], labels));
            else
                hs_json_write(out, describe(&row, order[i], labels), 0);
        }
    }
    hs_buffer_append_text(out, as_binary ? "" : "]");
    free(order);
    hs_memory_give(sorting_bytes);
}
