/* Whole tensors: nesting, every type's range, and what is said about text that is refused. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/api/numbers.h"

static hs_tensor new_tensor(hs_dtype dtype, hs_shape shape)
{
    hs_tensor tensor = {.dtype = dtype, .shape = shape, .data = NULL};

    tensor.data = malloc(HS_MAX(hs_tensor_bytes(&tensor), 1));
    return tensor;
}

static void expect_written(const hs_tensor *tensor, bool strict, const char *wanted)
{
    char *text = write_text(tensor, strict);

    ck_assert_str_eq(text, wanted);
    free(text);
}

static const struct {
    hs_dtype dtype;
    hs_shape shape;
    const char *text, *written; /* NULL where it is written as it was read */
} accepted[] = {
    {HS_BOOL, {1, {4}}, "[true,false,1,0]", "[true,false,true,false]"},
    {HS_U8, {1, {3}}, "[0,-0,255]", "[0,0,255]"},
    {HS_U16, {1, {2}}, "[0,65535]", NULL},
    {HS_U32, {1, {2}}, "[0,4294967295]", NULL},
    {HS_U64, {1, {3}}, "[9007199254740993,10000000000000000000,18446744073709551615]", NULL},
    {HS_I8, {1, {2}}, "[-128,127]", NULL},
    {HS_I16, {1, {2}}, "[-32768,32767]", NULL},
    {HS_I32, {1, {2}}, "[-2147483648,2147483647]", NULL},
    {HS_I64, {1, {4}}, "[-9223372036854775808,99999999,100000000,9223372036854775807]", NULL},
    {HS_I32, {1, {6}}, "[3.0,1e3,-2.50E+1,1200e-2,0.0e-9,0e999]", "[3,1000,-25,12,0,0]"},
    {HS_U64, {0}, "1.844674407370955161500e19", "[18446744073709551615]"},
    {HS_F16, {1, {4}}, "[0.1,65504,65520,6e-8]", "[0.1,65500.0,Infinity,6e-8]"},
    {HS_BF16, {1, {2}}, "[3.14159,1e38]", "[3.14,1e38]"},
    {HS_F32, {1, {8}}, "[0.0,-0.0,1.0,-12.5,0.0001,1e-5,100000.0,1e6]", NULL},
    {HS_F32, {1, {3}}, "[16777216.0,3.4028235e38,1e-45]", NULL},
    {HS_F64, {1, {4}}, "[0.30000000000000004,0.00012345678901234567,5e-324,1.7976931348623157e308]", NULL},
    {HS_F64, {1, {4}}, "[NaN,null,Infinity,-Infinity]", "[NaN,NaN,Infinity,-Infinity]"},
    {HS_I32, {2, {2, 3}}, "[1,2,3,4,5,6]", NULL},
    {HS_I32, {3, {2, 1, 2}}, " [ [[1 ,\t2] ] ,\r\n[[3,4]]] ", "[1,2,3,4]"},
    {HS_I32, {8, {1, 1, 1, 1, 1, 1, 1, 2}}, "[[[[[[[[1,2]]]]]]]]", "[1,2]"},
    {HS_I32, {0}, " 7 ", "[7]"},
    {HS_I32, {0}, "[7]", NULL},
    {HS_BOOL, {2, {1, 1}}, "true", "[true]"},
    {HS_F32, {2, {0, 3}}, "[ ]", "[]"},
    {HS_F32, {2, {2, 0}}, "[]", NULL},
    {HS_F32, {3, {2, 0, 5}}, "[[],[]]", "[]"},
};

START_TEST(good_text_is_read_and_written)
{
    const hs_tensor tensor = new_tensor(accepted[_i].dtype, accepted[_i].shape);
    size_t error_at;
    hs_error err;

    ck_assert_msg(read_text(accepted[_i].text, &tensor, &error_at, &err) == HS_OK, "%s", err.message);
    expect_written(&tensor, false, accepted[_i].written ? accepted[_i].written : accepted[_i].text);
    free(tensor.data);
}
END_TEST

START_TEST(an_array_cut_short_is_refused)
{
    const hs_tensor tensor = new_tensor(accepted[_i].dtype, accepted[_i].shape);
    char *text = strdup(accepted[_i].text), *last = strrchr(text, ']');
    size_t error_at;
    hs_error err;

    for (size_t length = last ? (size_t)(last - text) + 1 : 1; length-- > 0;) {
        text[length] = '\0';
        ck_assert_msg(read_text(text, &tensor, &error_at, &err) == HS_INVALID, "%s was accepted", text);
        ck_assert_uint_le(error_at, length);
    }
    free(text);
    free(tensor.data);
}
END_TEST

static const struct {
    hs_dtype dtype;
    hs_shape shape;
    const char *text;
    size_t error_at;
    const char *message; /* how it starts */
} refused[] = {
    {HS_U8, {1, {2}}, "[1, 256]", 4, "element 1: '256' is out of range: UINT8 holds 0 to 255"},
    {HS_U32, {0}, "-1", 0, "'-1' is out of range"},
    {HS_I8, {0}, "-129", 0, "'-129' is out of range: INT8 holds -128 to 127"},
    {HS_I64, {0}, "9223372036854775808", 0, "'9223372036854775808' is out of range"},
    {HS_I64, {0}, "-9223372036854775809", 0, "'-9223372036854775809' is out of range"},
    {HS_U64, {0}, "18446744073709551616", 0, "'18446744073709551616' is out of range"},
    {HS_U64, {0}, "1e99999999999999999999", 0, "'1e99999999999999999999' is out of range"},
    {HS_BOOL, {0}, "2", 0, "'2' is out of range"},
    {HS_I32, {2, {2, 1}}, "[[1],[3.5]]", 6, "element [1,0]: expected an integer, found '3.5'"},
    {HS_I32, {0}, "10e-99999999999999999999", 0, "expected an integer"},
    {HS_I64, {0}, "1.00000000000000000000000001", 0, "expected an integer"},
    {HS_I32, {0}, "NaN", 0, "expected an integer"},
    {HS_I32, {0}, "null", 0, "expected an integer"},
    {HS_I32, {0}, "true", 0, "expected an integer"},
    {HS_BOOL, {0}, "truest", 0, "expected true or false, found 'truest'"},
    {HS_F32, {0}, "\"1\"", 0, "expected a JSON number, NaN, Infinity or -Infinity, found a string"},
    {HS_F32, {2, {2, 2}}, "[1,2,3]", 6, "found 3 elements, but shape [2,2] needs 4"},
    {HS_F32, {2, {2, 2}}, "[1,2,3,4,5,6]", 9, "found 6 elements, but shape [2,2] needs 4"},
    {HS_F32, {1, {0}}, "[1]", 1, "found 1 element, but shape [0] needs 0"},
    {HS_F32, {2, {2, 2}}, "[[1,2],[3]]", 9, "element 1: found 1 element, but shape [2,2] needs 2 on axis 1"},
    {HS_F32, {2, {2, 3}}, "[[1,2],[3,4],[5,6]]", 5, "element 0: found 2 elements"},
    {HS_F32, {2, {1, 2}}, "[[1,2],[3,4]]", 7, "found 2 elements, but shape [1,2] needs 1 on axis 0"},
    {HS_F32, {2, {2, 2}}, "[[1,2],3,4]", 7, "element 1: expected an array, found '3'; data must be"},
    {HS_F32, {2, {2, 2}}, "[1,2,[3,4]]", 5, "element 2: expected a single value, found an array; data must"},
    {HS_F32, {1, {2}}, "[[1,2]]", 1, "element 0: expected a single value"},
    {HS_F32, {1, {2}}, "1", 0, "expected an array"},
    {HS_F32, {1, {2}}, "[1 2]", 3, "element 0: expected ',' or ']' after it, found '2'"},
    {HS_F32, {1, {2}}, "[1,2,]", 5, "expected no comma after the last element"},
    {HS_F32, {1, {2}}, "[,1]", 1, "element 0: expected a JSON number"},
    {HS_F32, {1, {1}}, "[1]]", 3, "expected nothing more, found ']'"},
};

START_TEST(bad_text_is_refused_with_its_cause_and_place)
{
    const hs_tensor tensor = new_tensor(refused[_i].dtype, refused[_i].shape);
    size_t error_at;
    hs_error err;

    ck_assert_int_eq(read_text(refused[_i].text, &tensor, &error_at, &err), HS_INVALID);
    ck_assert_msg(!strncmp(err.message, refused[_i].message, strlen(refused[_i].message)), "%s", err.message);
    ck_assert_uint_eq(error_at, refused[_i].error_at);
    free(tensor.data);
}
END_TEST

START_TEST(only_json_numbers_are_numbers)
{
    static const char *const texts[] = {
        "-",    "+1",  "01",        "-01",   "00",   ".5",         "5.",         "5.e1",
        "1e",   "1e+", "1.2.3",     "1e2.5", "--1",  "0x10",       "1f",         "nan",
        "-NaN", "inf", "+Infinity", "{}",    "true", "0.123456:8", "0.123456/8", "0.123456\2678",
    };
    float value;
    size_t error_at;
    hs_error err;

    for (size_t i = 0; i < HS_COUNT_OF(texts); i++)
        ck_assert_msg(read_text(texts[i], &(hs_tensor){.dtype = HS_F32, .data = &value}, &error_at, &err) ==
                          HS_INVALID,
                      "%s was accepted", texts[i]);
}
END_TEST

START_TEST(strict_text_has_null_for_what_json_lacks)
{
    float values[] = {NAN, INFINITY, -INFINITY, 1.5f};

    expect_written(&(hs_tensor){.dtype = HS_F32, .shape = {1, {4}}, .data = values}, true,
                   "[null,null,null,1.5]");
}
END_TEST

/* Each element is repeated, so that the bound's fixed part cannot hide a long one. */
START_TEST(the_bound_holds_for_every_type)
{
    const hs_tensor tensor = new_tensor((hs_dtype)_i, (hs_shape){1, {16}});
    const size_t size = hs_dtype_size(tensor.dtype);
    uint64_t bits = 0;

    for (int tensors = 0; tensors < 1 << 16; tensors++, bits += 0x9e3779b97f4a7c15) {
        for (size_t at = 0; at < hs_tensor_bytes(&tensor); at += size)
            memcpy((char *)tensor.data + at, &bits, size);

        char *text = write_text(&tensor, false);

        if (strlen(text) > hs_tensor_text_bound(&tensor))
            ck_abort_msg("%s is over the bound", text);
        free(text);
    }
    free(tensor.data);
}
END_TEST

Suite *tensor_text_suite(void)
{
    Suite *suite = suite_create("tensor text");
    TCase *cases = tcase_create("tensors");

    tcase_add_loop_test(cases, good_text_is_read_and_written, 0, HS_COUNT_OF(accepted));
    tcase_add_loop_test(cases, an_array_cut_short_is_refused, 0, HS_COUNT_OF(accepted));
    tcase_add_loop_test(cases, bad_text_is_refused_with_its_cause_and_place, 0, HS_COUNT_OF(refused));
    tcase_add_test(cases, only_json_numbers_are_numbers);
    tcase_add_test(cases, strict_text_has_null_for_what_json_lacks);
    tcase_add_loop_test(cases, the_bound_holds_for_every_type, HS_BOOL, HS_DTYPE_COUNT);
    suite_add_tcase(suite, cases);
    return suite;
}
