#include "api/json/tensor_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "api/json/number/numeral.h"
#include "api/json/number/plain.h"
#include "api/json/search.h"

enum {
    MAX_QUOTED = 40,
    MOST_FAILED_TRIES = 64,
};

typedef struct reader {
    const char *at, *end; /* after a failure, `at` is the place of the fault */
    const hs_tensor *tensor;
    hs_error *err;

    hs_number_type type;

    hs_shape nesting; /* of the text: the tensor's shape, or one flat axis */
    hs_shape index;   /* of the current element or array in that nesting */
    bool nested_only;
    size_t stored;
    size_t next_try, failed_tries; /* at plain numbers */
} reader;

/* Tokens */

static inline bool ends_token(const reader *r, const char *at)
{
    return at == r->end || *at == ',' || *at == ']' || *at == '}' || hs_is_json_space(*at);
}

/* Skips white space. Gives NUL at the end. */
static inline char peek(reader *r)
{
    while (r->at < r->end && hs_is_json_space(*r->at))
        r->at++;
    return r->at < r->end ? *r->at : '\0';
}

static inline bool take(reader *r, char c)
{
    if (peek(r) != c)
        return false;
    r->at++;
    return true;
}

static bool take_word(reader *r, const char *word)
{
    const size_t length = strlen(word);

    if ((size_t)(r->end - r->at) < length || memcmp(r->at, word, length) != 0 ||
        !ends_token(r, r->at + length))
        return false;
    r->at += length;
    return true;
}

/* Messages */

typedef struct quotation {
    char text[MAX_QUOTED + sizeof "'...'"];
} quotation;

static quotation quote_token(const reader *r)
{
    quotation out = {"the end of the data"};
    int length = 1;

    if (r->at == r->end)
        return out;
    if (*r->at == '[')
        return (quotation){"an array"};
    if (*r->at == '{')
        return (quotation){"an object"};
    if (*r->at == '"')
        return (quotation){"a string"};
    while (length < MAX_QUOTED && !ends_token(r, r->at) && !ends_token(r, r->at + length))
        length++;
    snprintf(out.text, sizeof out.text, "'%.*s%s'", length, r->at, length == MAX_QUOTED ? "..." : "");
    return out;
}

/* Says where the fault is, `depth` arrays deep. */
static hs_status locate(reader *r, int depth)
{
    r->index.rank = depth;
    if (depth == 0)
        return r->err->status;
    if (depth == 1)
        return hs_error_prefix(r->err, "element %" PRId64, r->index.dims[0]);
    return hs_error_prefix(r->err, "element %s", hs_shape_text(&r->index).text);
}

static hs_status expected(reader *r, int depth, const char *what)
{
    hs_error_set(r->err, HS_INVALID, "expected %s, found %s", what, quote_token(r).text);
    return locate(r, depth);
}

static hs_status bad_nesting(reader *r, int depth, const char *what)
{
    expected(r, depth, what);
    if (r->nested_only)
        return hs_error_append(r->err, "; it is ragged, for its first elements are nested as shape %s",
                               hs_shape_text(&r->nesting).text);
    return hs_error_append(r->err, "; data must be one flat array, or nested exactly as shape %s",
                           hs_shape_text(&r->tensor->shape).text);
}

static hs_status bad_length(reader *r, int axis, int64_t length)
{
    hs_error_set(r->err, HS_INVALID, "found %" PRId64 " element%s, but shape %s needs %" PRId64, length,
                 length == 1 ? "" : "s", hs_shape_text(&r->tensor->shape).text, r->nesting.dims[axis]);
    if (r->nesting.rank > 1)
        hs_error_append(r->err, " on axis %d", axis);
    if (r->nested_only)
        hs_error_append(r->err, "; it is ragged, and the first elements set the shape");
    return locate(r, axis);
}

/* How many elements the current array has from here on, so that a message can give its real length. */
static int64_t count_remaining(const reader *r)
{
    int64_t count = 1, depth = 0;

    for (const char *at = r->at; at < r->end && depth >= 0; at++) {
        depth += (*at == '[') - (*at == ']');
        count += *at == ',' && depth == 0;
    }
    return count;
}

static hs_status bad_element(reader *r)
{
    const int depth = r->nesting.rank;

    if (peek(r) == '[')
        return bad_nesting(r, depth, "a single value");
    if (r->type.is_float)
        return expected(r, depth, "a JSON number, NaN, Infinity or -Infinity");
    return expected(r, depth, r->tensor->dtype == HS_BOOL ? "true or false" : "an integer");
}

static hs_status out_of_range(reader *r)
{
    hs_error_set(r->err, HS_INVALID, "%s is out of range: %s holds %s%" PRIu64 " to %" PRIu64,
                 quote_token(r).text, hs_dtype_name(r->tensor->dtype), r->type.most_negative ? "-" : "",
                 r->type.most_negative, r->type.most_positive);
    return locate(r, r->nesting.rank);
}

/* Elements */

static inline hs_status store(reader *r, uint64_t bits)
{
    hs_store_bits(r->tensor->data, r->type.size, r->stored++, bits);
    return HS_OK;
}

static hs_status read_word(reader *r)
{
    if (r->type.is_float) {
        if (take_word(r, "NaN") || take_word(r, "null"))
            return store(r, r->type.format.nan);
        if (take_word(r, "Infinity"))
            return store(r, r->type.format.infinity);
        if (take_word(r, "-Infinity"))
            return store(r, r->type.format.sign | r->type.format.infinity);
    } else if (r->tensor->dtype == HS_BOOL) {
        if (take_word(r, "true"))
            return store(r, 1);
        if (take_word(r, "false"))
            return store(r, 0);
    }
    return bad_element(r);
}

static hs_status store_integer(reader *r, const hs_numeral *numeral)
{
    uint64_t magnitude;
    const hs_status status = hs_numeral_to_integer(numeral, &magnitude);

    if (status == HS_INVALID)
        return bad_element(r);
    if (status != HS_OK || magnitude > (numeral->negative ? r->type.most_negative : r->type.most_positive))
        return out_of_range(r);
    return store(r, numeral->negative ? -magnitude : magnitude);
}

static inline hs_status read_element(reader *r)
{
    hs_numeral numeral;

    peek(r);

    const char *const after = hs_numeral_scan(r->at, r->end, &numeral);

    if (!after || !ends_token(r, after))
        return read_word(r);
    HS_TRY(r->type.is_float ? store(r, hs_numeral_to_float(&numeral, &r->type.format))
                            : store_integer(r, &numeral));
    r->at = after;
    return HS_OK;
}

/* Reads at least one, and at most `most`, and adds them to *length. Looking for plain numbers where there are
 * none takes time, so each failure puts the next try further off. */
static hs_status read_elements(reader *r, int64_t most, int64_t *length)
{
    if (r->stored >= r->next_try) {
        const size_t count = hs_read_plain_numbers(
            &r->at, r->end, &r->type, (char *)r->tensor->data + r->stored * r->type.size, (size_t)most);

        r->stored += count;
        r->failed_tries = count > 0 ? 0 : HS_MIN(r->failed_tries + 1, MOST_FAILED_TRIES);
        r->next_try = r->stored + r->failed_tries;
        *length += (int64_t)count;
        if (count > 0)
            return HS_OK;
    }
    ++*length;
    return read_element(r);
}

/* Arrays */

static hs_status read_array(reader *r, int axis)
{
    const int64_t wanted = r->nesting.dims[axis];
    int64_t length = 0;

    if (!take(r, '['))
        return bad_nesting(r, axis, "an array");
    if (peek(r) != ']') {
        do {
            r->index.dims[axis] = length;
            if (length == wanted && peek(r) == ']')
                return expected(r, axis, "no comma after the last element");
            if (length == wanted)
                return bad_length(r, axis, length + count_remaining(r));
            if (axis + 1 == r->nesting.rank) {
                HS_TRY(read_elements(r, wanted - length, &length));
            } else {
                HS_TRY(read_array(r, axis + 1));
                length++;
            }
        } while (take(r, ','));
        if (peek(r) != ']')
            return expected(r, axis + 1, "',' or ']' after it");
    }
    if (length < wanted)
        return bad_length(r, axis, length);
    r->at++;
    return HS_OK;
}

/* The first two tokens tell a bare value, a flat array and a nested one apart. */
static hs_shape choose_nesting(reader ahead)
{
    const hs_shape *shape = &ahead.tensor->shape;
    const int64_t count = (int64_t)hs_shape_count(shape);

    if (!take(&ahead, '[') && count == 1)
        return (hs_shape){.rank = 0};
    return peek(&ahead) == '[' && shape->rank > 1 ? *shape : (hs_shape){1, {count}};
}

static hs_status read_all(reader *r)
{
    r->nesting = choose_nesting(*r);
    HS_TRY(r->nesting.rank ? read_array(r, 0) : read_element(r));
    peek(r);
    return r->at == r->end ? HS_OK : expected(r, 0, "nothing more");
}

/* Field by field: clearing the whole takes longer than reading a record's one number. */
static void begin(reader *r, const char *text, size_t length, const hs_tensor *tensor, hs_error *err)
{
    const hs_dtype dtype = tensor->dtype;

    r->at = text;
    r->end = text + length;
    r->tensor = tensor;
    r->err = err;
    r->nested_only = false;
    r->stored = r->next_try = r->failed_tries = 0;
    r->type.size = hs_dtype_size(dtype);
    r->type.is_float = hs_dtype_is_float(dtype);
    r->type.format = r->type.is_float ? hs_float_format_of(dtype) : (hs_float_format){0};
    r->type.most_positive = r->type.is_float ? 0 : hs_dtype_most(dtype);
    r->type.most_negative = hs_dtype_is_signed(dtype) ? r->type.most_positive + 1 : 0;
}

hs_status hs_tensor_text_read(const char *text, size_t length, const hs_tensor *tensor, size_t *error_at,
                              hs_error *err)
{
    reader r;

    begin(&r, text, length, tensor, err);

    const hs_status status = read_all(&r);

    if (status != HS_OK)
        *error_at = (size_t)(r.at - text);
    return status;
}

/* Text that has no shape beside it */

hs_status hs_tensor_text_measure(const char *text, size_t length, hs_shape *out, hs_error *err)
{
    reader r = {.at = text, .end = text + length};

    for (*out = (hs_shape){0}; take(&r, '['); out->dims[out->rank++] = peek(&r) != ']')
        if (out->rank == HS_MAX_RANK)
            return hs_fail(err, HS_INVALID, "its arrays are nested more than %d deep, the limit on rank",
                           HS_MAX_RANK);

    /* Of each axis's first array, those up to `open` have not ended yet. */
    size_t open = (size_t)out->rank, depth = open;

    for (; open > 0; r.at++) {
        size_t commas = 0;

        r.at = hs_find_structure(r.at, r.end, depth == open ? &commas : NULL);
        out->dims[open - 1] += (int64_t)commas;
        if (r.at == r.end)
            break;
        if (*r.at == '"')
            r.at = hs_string_end(r.at + 1, r.end) - 1;
        else if (*r.at == '[')
            depth++;
        else if (*r.at == ']' && depth-- == open)
            open--;
    }
    return HS_OK;
}

hs_status hs_tensor_text_read_nested(const char *text, size_t length, const hs_tensor *tensor,
                                     size_t *stopped_at, hs_error *err)
{
    reader r;

    begin(&r, text, length, tensor, err);
    r.nesting = tensor->shape;
    r.nested_only = true;

    const hs_status status = r.nesting.rank ? read_array(&r, 0) : read_element(&r);

    *stopped_at = (size_t)(r.at - text);
    return status;
}
