#include "api/base/names.h"
#include "api/base/text.h"
#include "api/json/json.h"
#include "tests/unit/api/wire.h"

/* Every lead byte and second byte, which between them decide all of UTF-8's special cases. */
START_TEST(utf8_is_what_jansson_accepts)
{
    for (int lead = 0x80; lead <= 0xff; lead++) {
        for (int second = 1; second <= 0xff; second++) {
            char text[] = {(char)lead, (char)second, '\x80', '\x80', '\0'};
            size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
            json_t *accepted = json_stringn(text, length), *mended = hs_json_text(text);

            if (hs_utf8_length(text) != (accepted ? length : 0) || !mended)
                ck_abort_msg("%02x %02x", lead, second);
            json_decref(accepted);
            json_decref(mended);
        }
    }
}
END_TEST

START_TEST(columns_count_characters)
{
    hs_error err;

    hs_error_set(&err, HS_INVALID, "here");
    hs_error_locate(&err, "one\r\n\xc3\xa9 ?", 8);
    ck_assert_str_eq(err.message, "line 2, column 3: here");
}
END_TEST

START_TEST(decimals_do_not_wrap)
{
    int64_t value;

    ck_assert(hs_parse_decimal("9223372036854775807", &value));
    ck_assert_int_eq(value, INT64_MAX);
    ck_assert(!hs_parse_decimal("9223372036854775808", &value));
    ck_assert(!hs_parse_decimal("", &value));
    ck_assert(!hs_parse_decimal("+1", &value));
    ck_assert(!hs_parse_decimal("1x", &value));
}
END_TEST

START_TEST(the_nearest_name_is_suggested)
{
    static const char *const names[] = {"input_ids", "attention_mask", "mask"};
    hs_error err;
    int index;

    ck_assert_int_eq(hs_names_find(HS_NAMES("input", names, 3), "mask", &index, &err), HS_OK);
    ck_assert_int_eq(index, 2);
    ck_assert_int_eq(hs_names_find(HS_NAMES("input", names, 3), "ATENTION-MASK", &index, &err), HS_INVALID);
    ck_assert_str_eq(err.message,
                     "unknown input \"ATENTION-MASK\"; did you mean \"attention_mask\"? The inputs "
                     "are input_ids, attention_mask, mask");
}
END_TEST

Suite *hs_text_suite(void)
{
    Suite *suite = suite_create("text");
    TCase *cases = tcase_create("text");

    tcase_add_test(cases, utf8_is_what_jansson_accepts);
    tcase_add_test(cases, columns_count_characters);
    tcase_add_test(cases, decimals_do_not_wrap);
    tcase_add_test(cases, the_nearest_name_is_suggested);
    suite_add_tcase(suite, cases);
    return suite;
}
