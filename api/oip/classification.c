#include "api/oip/classification.h"

#include <inttypes.h>
#include <math.h>

#include "api/oip/bytes.h"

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

/* Of equal scores, the first is the better. */
static bool is_better(const hs_tensor *row, size_t a, size_t b)
{
    const int order = compare(row, a, b);

    return order != 0 ? order > 0 : a < b;
}

/* The heap has its worst at the top. */
static void sift_down(const hs_tensor *row, size_t *heap, size_t count, size_t at)
{
    const size_t moved = heap[at];

    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_better(row, heap[child], heap[child + 1]);
        if (!is_better(row, moved, heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

/* The next from `at` that may be better than the earlier `worst`, or `end`. */
static size_t skip_worse(const hs_tensor *row, size_t worst, size_t at, size_t end)
{
    const float *scores = row->data;

    while (row->dtype == HS_F32 && at < end && scores[at] <= scores[worst])
        at++;
    return at;
}

/* Gives the best `kept` indices in order, unless `out` is cancelled. */
static void select_best(const hs_tensor *row, size_t width, size_t kept, size_t *best, hs_buffer *out)
{
    for (size_t i = 0; i < kept; i++)
        best[i] = i;
    for (size_t i = kept / 2; i-- > 0 && hs_buffer_reserve(out, 0);)
        sift_down(row, best, kept, i);
    for (size_t i = kept; (i = skip_worse(row, best[0], i, width)) < width && hs_buffer_reserve(out, 0);
         i++) {
        if (is_better(row, i, best[0])) {
            best[0] = i;
            sift_down(row, best, kept, 0);
        }
    }
    for (size_t count = kept; count-- > 1 && hs_buffer_reserve(out, 0);) {
        const size_t worst = best[0];

        best[0] = best[count];
        best[count] = worst;
        sift_down(row, best, count, 0);
    }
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
    out->failed |= !text;
    hs_bytes_append(out, (hs_string){json_string_value(text), json_string_length(text)});
    json_decref(text);
}

void hs_classes_write(hs_buffer *out, const hs_tensor *scores, const hs_shape *shape, const hs_labels *labels,
                      bool as_binary)
{
    const size_t kept = (size_t)shape->dims[shape->rank - 1],
                 rows = kept > 0 ? hs_shape_count(shape) / kept : 0;
    const size_t width = rows > 0 ? hs_shape_count(&scores->shape) / rows : 0;
    hs_buffer ranking = {.is_budgeted = true};
    size_t *order = (size_t *)(void *)hs_buffer_reserve(&ranking, kept * sizeof *order);
    hs_tensor row = *scores;

    out->failed |= !order;
    hs_buffer_append_text(out, as_binary ? "" : "[");
    for (size_t r = 0; order && r < rows && !out->failed; r++) {
        row.data = (char *)scores->data + r * width * hs_dtype_size(row.dtype);
        select_best(&row, width, kept, order, out);
        for (size_t i = 0; i < kept && !out->failed; i++) {
            hs_buffer_append_text(out, as_binary || r + i == 0 ? "" : ",");
            if (as_binary)
                write_binary(out, describe(&row, order[i], labels));
            else
                hs_json_write(out, describe(&row, order[i], labels), 0);
        }
    }
    hs_buffer_append_text(out, as_binary ? "" : "]");
    hs_buffer_free(&ranking);
}
