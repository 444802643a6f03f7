#include "api/json/string_text.h"

#include <inttypes.h>

#include "api/base/text.h"
#include "api/json/view.h"

hs_status hs_string_text_take(hs_cursor *cursor, const char *wanted, hs_buffer *scratch, hs_string *out,
                              hs_error *err)
{
    if (hs_cursor_peek(cursor) != '"')
        return hs_cursor_mismatch(cursor, wanted, err);

    const char *start = cursor->at + 1, *quote = memchr(start, '"', (size_t)(cursor->end - start));
    hs_json_view string;

    if (quote && hs_needs_no_escape(start, (size_t)(quote - start))) {
        *out = (hs_string){start, (size_t)(quote - start)};
        cursor->at = quote + 1;
        return HS_OK;
    }
    HS_TRY(hs_json_view_take_string(cursor, &string, err));

    char *text = hs_buffer_reserve(scratch, (size_t)(string.end - string.at));

    out->bytes = text;
    return text ? hs_json_view_string(string, text, &out->length, err) : hs_out_of_memory(err);
}

typedef struct reader {
    hs_cursor *cursor;
    hs_strings *table;
    hs_buffer scratch;
    int64_t *first, *next;
    hs_error *err;
} reader;

static hs_status read_part(reader *r, const hs_shape *shape, int axis)
{
    hs_string string = {0};

    if (axis == shape->rank) {
        if (hs_string_text_take(r->cursor, "a string", &r->scratch, &string, r->err) != HS_OK)
            return axis > 0 ? hs_error_prefix(r->err, "element %td", r->next - r->first) : r->err->status;
        return hs_strings_add(r->table, string, r->next++, r->err);
    }
    if (!hs_cursor_take(r->cursor, "["))
        return hs_cursor_mismatch(r->cursor, "an array", r->err);
    for (int64_t i = 0; i < shape->dims[axis]; i++) {
        if (hs_cursor_peek(r->cursor) == ']')
            return hs_fail(r->err, HS_INVALID, "found %" PRId64 " elements, but shape %s needs %" PRId64, i,
                           hs_shape_text(shape).text, shape->dims[axis]);
        if (i > 0 && !hs_cursor_take(r->cursor, ","))
            return hs_cursor_mismatch(r->cursor, "',' or ']'", r->err);
        HS_TRY(read_part(r, shape, axis + 1));
    }
    if (hs_cursor_take(r->cursor, "]"))
        return HS_OK;
    hs_cursor_mismatch(r->cursor, "']'", r->err);
    return hs_error_append(r->err, "; shape %s needs %" PRId64 " elements", hs_shape_text(shape).text,
                           shape->dims[axis]);
}

hs_status hs_string_text_read_nested(hs_cursor *cursor, const hs_tensor *tensor, hs_strings *table,
                                     hs_error *err)
{
    reader r = {.cursor = cursor,
                .table = table,
                .scratch.is_budgeted = true,
                .first = tensor->data,
                .next = tensor->data,
                .err = err};
    const hs_status status = read_part(&r, &tensor->shape, 0);

    hs_buffer_free(&r.scratch);
    return status;
}

hs_status hs_string_text_read(hs_cursor *cursor, const hs_tensor *tensor, hs_strings *table, hs_error *err)
{
    const size_t depth = hs_cursor_count_opening_brackets(*cursor), count = hs_shape_count(&tensor->shape);
    hs_tensor nested = *tensor;

    if (depth < 2)
        nested.shape = (hs_shape){depth > 0 || count != 1, {(int64_t)count}};
    HS_TRY(hs_string_text_read_nested(cursor, &nested, table, err));
    hs_cursor_peek(cursor);
    return cursor->at == cursor->end ? HS_OK : hs_cursor_mismatch(cursor, "nothing more", err);
}

hs_status hs_string_text_write(hs_buffer *out, const hs_tensor *tensor, const hs_strings *table,
                               hs_error *err)
{
    for (size_t i = 0, count = hs_shape_count(&tensor->shape); i < count && !out->failed; i++) {
        const hs_string string = hs_strings_at(table, ((const int64_t *)tensor->data)[i]);

        if (hs_utf8_check(string.bytes, string.length, err) != HS_OK)
            return hs_error_append(err, ", so JSON cannot carry it; ask for the output in binary");
        hs_buffer_append(out, ",", i > 0);
        if (strlen(string.bytes) == string.length)
            hs_json_write_text(out, string.bytes);
        else
            hs_json_write(out, json_stringn(string.bytes, string.length), 0);
    }
    return HS_OK;
}
