#include "daemon/net/body.h"
#include "tests/unit/daemon/parts.h"

static const char bytes[100];

START_TEST(binary_tensors_start_aligned)
{
    hs_body_limits budget = {.max_body_bytes = 100, .max_bytes_in_flight = 100};
    hs_body body;
    hs_error err;

    ck_assert_int_eq(hs_body_begin(&body, &budget, &(hs_framing){true, 100, _i}, &err), HS_OK);
    ck_assert_int_eq(hs_body_append(&body, bytes, 100, &err), HS_OK);
    ck_assert_uint_eq((uintptr_t)(hs_body_contents(&body).bytes + _i) % sizeof(double), 0);
    hs_body_free(&body);
}
END_TEST

START_TEST(bodies_share_a_budget)
{
    hs_body_limits budget = {.max_body_bytes = 80, .max_bytes_in_flight = 100};
    hs_body first, second;
    hs_error err;

    ck_assert_int_eq(hs_body_begin(&first, &budget, &(hs_framing){true, 80, HS_ALL_JSON}, &err), HS_OK);
    ck_assert_int_eq(hs_body_begin(&second, &budget, &(hs_framing){true, 0, HS_ALL_JSON}, &err), HS_OK);
    ck_assert_int_eq(hs_body_append(&first, bytes, 60, &err), HS_OK);
    ck_assert_int_eq(hs_body_append(&second, bytes, 40, &err), HS_OK);
    ck_assert_int_eq(hs_body_append(&second, bytes, 1, &err), HS_UNAVAILABLE);
    hs_body_free(&first);
    ck_assert_int_eq(hs_body_append(&second, bytes, 40, &err), HS_OK);
    ck_assert_int_eq(hs_body_append(&second, bytes, 1, &err), HS_TOO_LARGE);
    hs_body_free(&second);
    ck_assert_uint_eq(budget.bytes_in_flight, 0);
}
END_TEST

Suite *hs_body_suite(void)
{
    Suite *suite = suite_create("body");
    TCase *cases = tcase_create("body");

    tcase_add_loop_test(cases, binary_tensors_start_aligned, 0, 17);
    tcase_add_test(cases, bodies_share_a_budget);
    suite_add_tcase(suite, cases);
    return suite;
}
