/* Long lists, which are read by blocks and written in batches. */
#include <inttypes.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/json/number/plain.h"
#include "tests/unit/api/numbers.h"

enum {
    SAMPLES = 40000,
    LONGEST_TOKEN = 28,
    ELEMENTS = 1000,
};

/* Mostly digits, so that many are numbers and most others have a single fault. */
static void make_token(char token[LONGEST_TOKEN + 1])
{
    static const char others[] = "....--+e /:\xb0\xfe";
    const size_t length = random_bits() % LONGEST_TOKEN, zeros = random_bits() % 4 ? 0 : random_bits() % 12;

    for (size_t i = 0; i < length; i++)
        token[i] = (char)('0' + (i < zeros ? 0 : random_bits() % 10));
    for (int left = (int)(random_bits() % 3); length > 0 && left > 0; left--)
        token[random_bits() % HS_MIN(length, left == 1 ? 9 : length)] =
            others[random_bits() % strlen(others)];
    token[length] = '\0';
}

START_TEST(a_token_is_read_if_it_is_a_json_number)
{
    regex_t grammar;

    regcomp(&grammar, "^ *-?(0|[1-9][0-9]*)(\\.[0-9]+)?(e[-+]?[0-9]+)? *$", REG_EXTENDED | REG_NOSUB);
    for (int i = 0; i < SAMPLES; i++) {
        char token[LONGEST_TOKEN + 1];
        float narrow;
        double wide;
        hs_error err;

        make_token(token);

        const hs_status wanted = regexec(&grammar, token, 0, NULL, 0) == 0 ? HS_OK : HS_INVALID;

        if (read_in_list(token, HS_F32, &narrow, &err) != wanted ||
            read_in_list(token, HS_F64, &wide, &err) != wanted)
            ck_abort_msg("'%s' was %s", token, wanted == HS_OK ? "refused" : "accepted");
        if (wanted == HS_OK && (narrow != strtof(token, NULL) || wide != strtod(token, NULL)))
            ck_abort_msg("'%s' was read as %a and %a", token, narrow, wide);
    }
    regfree(&grammar);
}
END_TEST

static const struct {
    hs_dtype dtype;
    int64_t least, most;
} ranges[] = {
    {HS_BOOL, 0, 1},
    {HS_U8, 0, UINT8_MAX},
    {HS_I8, INT8_MIN, INT8_MAX},
    {HS_U16, 0, UINT16_MAX},
    {HS_I16, INT16_MIN, INT16_MAX},
    {HS_U32, 0, UINT32_MAX},
    {HS_I32, INT32_MIN, INT32_MAX},
    {HS_I64, INT64_MIN, INT64_MAX},
    {HS_U64, 0, INT64_MAX},
};

static void check_integer(hs_dtype dtype, int64_t value, bool fits)
{
    char token[LONGEST_TOKEN];
    uint64_t element;
    hs_error err;

    snprintf(token, sizeof token, "%" PRId64, value);
    if ((read_in_list(token, dtype, &element, &err) == HS_OK) != fits ||
        (fits && hs_load_int(dtype, &element, 0) != value))
        ck_abort_msg("%s %s was misread", hs_dtype_name(dtype), token);
}

START_TEST(integers_are_read_within_their_range)
{
    for (int i = 0; i < SAMPLES / 4; i++) {
        /* Each power of two with its neighbours, and then any size. */
        const uint64_t magnitude =
            i < 6 * 63 ? (UINT64_C(1) << i / 6) + i / 2 % 3 - 1 : random_bits() >> (1 + i / 2 % 63);
        const int64_t value = i % 2 ? -(int64_t)magnitude : (int64_t)magnitude;

        check_integer(ranges[_i].dtype, value, value >= ranges[_i].least && value <= ranges[_i].most);
    }
}
END_TEST

START_TEST(the_fast_path_takes_usual_text_and_stops_at_the_rest)
{
    static const char text[] =
        "1,-0.5, 0.0012345678901234567,123456789012345678,1e3,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]";
    const hs_number_type type = {
        .size = sizeof(float), .is_float = true, .format = hs_float_format_of(HS_F32)};
    const char *at = text;
    float values[8];

    ck_assert_uint_eq(hs_read_plain_numbers(&at, strchr(text, '\0'), &type, values, 8), 4);
    ck_assert_ptr_eq(at, strstr(text, ",1e3"));
    ck_assert_float_eq(values[2], 0.0012345678901234567F);
}
END_TEST

static hs_tensor random_tensor(hs_dtype dtype, hs_shape shape)
{
    const hs_tensor tensor = {
        .dtype = dtype, .shape = shape, .data = malloc(hs_shape_count(&shape) * hs_dtype_size(dtype))};

    for (size_t i = 0; i < hs_shape_count(&shape); i++) {
        const uint64_t bits = random_bits();

        if (hs_dtype_is_float(dtype) && bits % 4 > 0)
            hs_store_real(dtype, tensor.data, i, (double)(int32_t)bits / (double)(UINT64_C(1) << bits % 47));
        else
            hs_store_bits(tensor.data, hs_dtype_size(dtype), i,
                          dtype == HS_BOOL ? bits % 2 : bits >> i % 2 * (i % 64));
    }
    return tensor;
}

START_TEST(a_list_is_written_as_its_elements_are_and_reads_back)
{
    const hs_tensor tensor = random_tensor((hs_dtype)_i, (hs_shape){1, {ELEMENTS}}),
                    copy = random_tensor(tensor.dtype, tensor.shape);
    char *text = write_text(&tensor, false);
    const char *at = text + 1;
    size_t error_at;
    hs_error err;

    for (size_t i = 0; i < ELEMENTS; i++) {
        char *one = write_text(&(hs_tensor){.dtype = tensor.dtype,
                                            .data = (char *)tensor.data + i * hs_dtype_size(tensor.dtype)},
                               false);
        const size_t length = strlen(one) - strlen("[]");

        if (strcspn(at, ",]") != length || memcmp(at, one + 1, length) != 0)
            ck_abort_msg("element %zu is %s alone, and %.30s in the list", i, one, at);
        at += length + 1;
        free(one);
    }
    ck_assert_int_eq(read_text(text, &copy, &error_at, &err), HS_OK);

    char *again = write_text(&copy, false);

    ck_assert(strcmp(text, again) == 0);
    free(again);
    free(text);
    free(copy.data);
    free(tensor.data);
}
END_TEST

/* Rows of the numbers from 0 up, with every length, so that a bracket falls at each place in a block. */
START_TEST(rows_end_at_their_brackets)
{
    enum {
        ROWS = 3,
        LONGEST_ROW = 70
    };
    char text[ROWS * LONGEST_ROW * sizeof "999,"];
    int32_t values[ROWS * (LONGEST_ROW + 1)];
    size_t error_at;
    hs_error err;

    for (int length = 2; length <= LONGEST_ROW; length++) {
        char *end = text;
        hs_shape shape;

        for (int i = 0; i < ROWS * length; i++)
            end += sprintf(end, "%s%d", i == 0 ? "[[" : i % length ? "," : "],[", i);
        end += sprintf(end, "]]");
        ck_assert_int_eq(hs_tensor_text_measure(text, (size_t)(end - text), &shape, &err), HS_OK);
        ck_assert(hs_shape_equal(&shape, &(hs_shape){2, {ROWS, length}}));
        ck_assert_int_eq(read_text(text, &(hs_tensor){HS_I32, shape, values}, &error_at, &err), HS_OK);
        for (int i = 0; i < ROWS * length; i++)
            if (values[i] != i)
                ck_abort_msg("element %d of rows of %d is %d", i, length, values[i]);
        for (shape.dims[1] = length - 1; shape.dims[1] <= length + 1; shape.dims[1] += 2) {
            char wanted[64];

            snprintf(wanted, sizeof wanted, "element 0: found %d elements", length);
            ck_assert_int_eq(read_text(text, &(hs_tensor){HS_I32, shape, values}, &error_at, &err),
                             HS_INVALID);
            ck_assert_msg(strstr(err.message, wanted), "%s", err.message);
        }
    }
}
END_TEST

Suite *list_text_suite(void)
{
    Suite *suite = suite_create("list text");
    TCase *cases = tcase_create("lists");

    tcase_add_test(cases, a_token_is_read_if_it_is_a_json_number);
    tcase_add_loop_test(cases, integers_are_read_within_their_range, 0, HS_COUNT_OF(ranges));
    tcase_add_test(cases, the_fast_path_takes_usual_text_and_stops_at_the_rest);
    tcase_add_loop_test(cases, a_list_is_written_as_its_elements_are_and_reads_back, HS_BOOL, HS_DTYPE_COUNT);
    tcase_add_test(cases, rows_end_at_their_brackets);
    suite_add_tcase(suite, cases);
    return suite;
}
