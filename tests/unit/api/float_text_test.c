/* Single floats, against the C library. The loops call Check only on a failure, because every assertion that
 * passes costs a system call. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/json/number/float_format.h"
#include "tests/unit/api/numbers.h"

enum {
    SAMPLES = 30000,
    TEXT_SIZE = 1024,
};

static const hs_dtype float_types[] = {HS_F16, HS_BF16, HS_F32, HS_F64};

typedef union element {
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
} element;

static element element_of(hs_dtype dtype, uint64_t bits)
{
    return dtype == HS_F64   ? (element){.u64 = bits}
           : dtype == HS_F32 ? (element){.u32 = (uint32_t)bits}
                             : (element){.u16 = (uint16_t)bits};
}

static uint64_t bits_of(hs_dtype dtype, element value)
{
    return dtype == HS_F64 ? value.u64 : dtype == HS_F32 ? value.u32 : value.u16;
}

static double value_of(hs_dtype dtype, uint64_t bits)
{
    const element value = element_of(dtype, bits);

    return hs_load_real(dtype, &value, 0);
}

/* As a Python client reads. It rounds twice, which does no harm to the short text of a 16-bit float. */
static uint64_t read_through_double(hs_dtype dtype, const char *text)
{
    element value = {0};

    hs_store_real(dtype, &value, 0, strtod(text, NULL));
    return bits_of(dtype, value);
}

static uint64_t read_by_libc(hs_dtype dtype, const char *text)
{
    return dtype == HS_F32 ? (element){.f32 = strtof(text, NULL)}.u32 : read_through_double(dtype, text);
}

/* Alone and in a long list, since those take different paths. */
static void expect_read(hs_dtype dtype, const char *text, uint64_t wanted)
{
    element alone = {0}, listed = {0};
    size_t error_at;
    hs_error err;

    if (read_text(text, &(hs_tensor){.dtype = dtype, .data = &alone}, &error_at, &err) != HS_OK ||
        read_in_list(text, dtype, &listed, &err) != HS_OK)
        ck_abort_msg("%s: %s", text, err.message);
    if (bits_of(dtype, alone) != wanted || bits_of(dtype, listed) != wanted)
        ck_abort_msg("%s %s: read %#" PRIx64 " and %#" PRIx64 ", not %#" PRIx64, hs_dtype_name(dtype), text,
                     bits_of(dtype, alone), bits_of(dtype, listed), wanted);
}

static void write_one(hs_dtype dtype, uint64_t bits, char text[TEXT_SIZE])
{
    element value = element_of(dtype, bits);
    char *array = write_text(&(hs_tensor){.dtype = dtype, .data = &value}, false);

    snprintf(text, TEXT_SIZE, "%.*s", (int)strlen(array) - 2, array + 1);
    free(array);
}

/* Every positive finite 16-bit float; of the wider ones, each power of two with its neighbours, and a sample.
 */
static void for_each_float(hs_dtype dtype, void (*check)(hs_dtype, uint64_t))
{
    const hs_float_format format = hs_float_format_of(dtype);
    const uint64_t binade = UINT64_C(1) << format.fraction_bits;

    if (hs_dtype_size(dtype) == 2) {
        for (uint64_t bits = 1; bits < format.infinity; bits++)
            check(dtype, bits);
        return;
    }
    for (uint64_t bits = 0; bits < format.infinity; bits += binade) {
        check(dtype, HS_MAX(bits, 2));
        check(dtype, bits + 1);
        check(dtype, bits + binade - 1);
    }
    for (int i = 0; i < SAMPLES; i++)
        check(dtype, 1 + random_bits() % (format.infinity - 1));
}

static int significant_digits(const char *text)
{
    int count = 0, up_to_last = 0;

    for (text += strspn(text, "0."); *text && *text != 'e'; text++) {
        count += *text != '.';
        if (*text != '.' && *text != '0')
            up_to_last = count;
    }
    return up_to_last;
}

/* The decimal of `count` digits that is nearest to `value`, moved by `step` in its last place. */
static const char *round_to_digits(double value, int count, int step, char text[TEXT_SIZE])
{
    char *exponent;

    snprintf(text, TEXT_SIZE, "%#.*e", count - 1, value);
    text[1] = text[0]; /* over the point */

    const long long digits = strtoll(text + 1, &exponent, 10);

    snprintf(text, TEXT_SIZE, "%llde%ld", digits + step, strtol(exponent + 1, NULL, 10) - (count - 1));
    return text;
}

static void check_written(hs_dtype dtype, uint64_t bits)
{
    const double value = value_of(dtype, bits);
    char text[TEXT_SIZE], other[TEXT_SIZE];

    write_one(dtype, bits, text);
    expect_read(dtype, text, bits);
    if (read_by_libc(dtype, text) != bits || read_through_double(dtype, text) != bits)
        ck_abort_msg("%a was written as %s", value, text);

    const int count = significant_digits(text);

    for (int step = -1; count > 1 && step <= 1; step++)
        if (read_by_libc(dtype, round_to_digits(value, count - 1, step, other)) == bits)
            ck_abort_msg("%s is shorter than %s", other, text);
    if (read_by_libc(dtype, round_to_digits(value, count, 0, other)) == bits &&
        strtold(other, NULL) != strtold(text, NULL))
        ck_abort_msg("%s is nearer than %s", other, text);
}

START_TEST(floats_are_written_shortest_and_read_back)
{
    for_each_float(float_types[_i], check_written);
}
END_TEST

/* Reads the exact midpoint below a float, and the midpoint moved either way in its 800th digit. */
static void check_midpoint(hs_dtype dtype, uint64_t bits)
{
    char text[TEXT_SIZE];

    snprintf(text, sizeof text, "%.799Le",
             ((long double)value_of(dtype, bits - 1) + value_of(dtype, bits)) / 2);
    expect_read(dtype, text, bits - bits % 2);

    char *digit = strchr(text, 'e') - 1;

    *digit = '1';
    expect_read(dtype, text, bits);
    for (*digit = '0'; *digit == '0' || *digit == '.'; digit--)
        *digit = *digit == '.' ? '.' : '9';
    --*digit;
    expect_read(dtype, text, bits - 1);
}

START_TEST(midpoints_are_rounded_once)
{
    for_each_float(float_types[_i], check_midpoint);
}
END_TEST

/* With no exponent, and with about as many digits as a double has: too few to be the midpoint, and so near it
 * that a double's arithmetic may end on its other side. */
START_TEST(decimals_beside_midpoints_are_read_as_the_c_library_reads_them)
{
    for (int i = 0; i < SAMPLES; i++) {
        const float below = ldexpf(1 + (float)(random_bits() >> 41) / (1 << 23), i % 50 - 25);
        const double midpoint = ((double)below + nextafterf(below, INFINITY)) / 2;
        char text[TEXT_SIZE];

        for (int digits = 14; digits <= 19; digits++) {
            snprintf(text, sizeof text, "%.*f", digits - 1 - (int)floor(log10(midpoint)), midpoint);
            expect_read(HS_F32, text, read_by_libc(HS_F32, text));
            expect_read(HS_F64, text, read_by_libc(HS_F64, text));
        }
    }
}
END_TEST

START_TEST(random_decimals_are_read_as_the_c_library_reads_them)
{
    for (int i = 0; i < 5 * SAMPLES; i++) {
        const int range = i % 2 ? 50 : 345, exponent = (int)(random_bits() % (2 * range)) - range;
        const uint64_t whole = random_bits(), fraction = random_bits();
        char text[TEXT_SIZE];

        snprintf(text, sizeof text, "%s%" PRIu64 ".%0*" PRIu64 "e%d", i % 3 ? "" : "-", whole >> whole % 64,
                 i % 23, fraction >> fraction % 64, exponent);
        expect_read(HS_F32, text, read_by_libc(HS_F32, text));
        expect_read(HS_F64, text, read_by_libc(HS_F64, text));
    }
}
END_TEST

START_TEST(extremes_are_read_as_the_c_library_reads_them)
{
    static const char *const texts[] = {
        "0",
        "-0",
        "-0.0",
        "0e999999999999999999999",
        "1e999999999999999999999",
        "-1e-999999999999999999999",
        "1E+2",
        "16777217",
        "9007199254740993",
        "3.4028235677973366e38",
        "3.4028235677973367e38",
        "340282356779733661637539395458142568448",
        "7.006492321624085e-46",
        "7.006492321624086e-46",
        "1.7976931348623158e308",
        "1.7976931348623159e308",
        "9999999999999999999e324",
        "2.4703282292062327e-324",
        "2.4703282292062328e-324",
        "9999999999999999999e-343",
        "9999999999999999999e-342",
        "0.00000000000000000000000000000000000000000000000001e50",
        "18446744073709551616",
    };

    for (size_t i = 0; i < HS_COUNT_OF(texts); i++) {
        expect_read(HS_F32, texts[i], read_by_libc(HS_F32, texts[i]));
        expect_read(HS_F64, texts[i], read_by_libc(HS_F64, texts[i]));
    }
}
END_TEST

START_TEST(the_float_that_a_double_would_spoil_gets_another_digit)
{
    const uint64_t bits = read_by_libc(HS_F32, "7.038531e-26");
    char text[TEXT_SIZE];

    ck_assert_uint_ne(read_through_double(HS_F32, "7.038531e-26"), bits);
    write_one(HS_F32, bits, text);
    ck_assert_uint_eq(read_through_double(HS_F32, text), bits);
    expect_read(HS_F32, text, bits);
}
END_TEST

Suite *float_text_suite(void)
{
    Suite *suite = suite_create("float text");
    TCase *cases = tcase_create("floats");

    tcase_add_loop_test(cases, floats_are_written_shortest_and_read_back, 0, HS_COUNT_OF(float_types));
    tcase_add_loop_test(cases, midpoints_are_rounded_once, 0, HS_COUNT_OF(float_types));
    tcase_add_test(cases, decimals_beside_midpoints_are_read_as_the_c_library_reads_them);
    tcase_add_test(cases, random_decimals_are_read_as_the_c_library_reads_them);
    tcase_add_test(cases, extremes_are_read_as_the_c_library_reads_them);
    tcase_add_test(cases, the_float_that_a_double_would_spoil_gets_another_digit);
    suite_add_tcase(suite, cases);
    return suite;
}
