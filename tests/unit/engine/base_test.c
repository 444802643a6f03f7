#include <math.h>
#include <sched.h>
#include <unistd.h>

#include "engine/base/intra_op_thread_pool.h"
#include "tests/unit/engine/support.h"

START_TEST(half_floats_have_the_values_of_ieee_754)
{
    ck_assert_float_eq(hs_f16_to_float(0x3c00), 1);
    ck_assert_float_eq(hs_f16_to_float(0xc100), -2.5f);
    ck_assert_float_eq(hs_f16_to_float(0x7bff), 65504);
    ck_assert_float_eq(hs_f16_to_float(0x0001), 0x1p-24f);
    ck_assert_float_eq(hs_f16_to_float(0xfc00), -INFINITY);
    ck_assert_float_nan(hs_f16_to_float(0x7e00));
    ck_assert_float_eq(hs_bf16_to_float(0x4049), 3.140625f);
    ck_assert_uint_eq(hs_f16_from_double(65519.9), 0x7bff);
    ck_assert_uint_eq(hs_f16_from_double(65520), 0x7c00);
    ck_assert_uint_eq(hs_f16_from_double(-1e300), 0xfc00);
    ck_assert_uint_eq(hs_bf16_from_double(-0.0), 0x8000);
}

static void check_rounding(float (*widen)(uint16_t), uint16_t (*narrow)(double), uint16_t infinity)
{
    for (uint16_t bits = 0; bits + 1 < infinity; bits++) {
        const double middle = ((double)widen(bits) + widen(bits + 1)) / 2;

        if (narrow(widen(bits)) != bits || narrow(middle) != bits + bits % 2 ||
            narrow(nextafter(middle, 0)) != bits || narrow(nextafter(middle, INFINITY)) != bits + 1)
            ck_abort_msg("rounding is wrong between %#x and the next", bits);
    }
}

START_TEST(narrowing_rounds_to_nearest_even)
{
    check_rounding(hs_f16_to_float, hs_f16_from_double, 0x7c00);
    check_rounding(hs_bf16_to_float, hs_bf16_from_double, 0x7f80);
}

START_TEST(floats_saturate_as_integers)
{
    int8_t narrow[3];
    int64_t wide[2];
    uint64_t whole[2];

    hs_store_real(HS_I8, narrow, 0, 1e9);
    hs_store_real(HS_I8, narrow, 1, -128.9);
    hs_store_real(HS_I8, narrow, 2, NAN);
    hs_store_real(HS_I64, wide, 0, 0x1p63);
    hs_store_real(HS_I64, wide, 1, -INFINITY);
    hs_store_real(HS_U64, whole, 0, 0x1p63);
    hs_store_real(HS_U64, whole, 1, -1);
    ck_assert_mem_eq(narrow, ((int8_t[]){127, -128, 0}), sizeof narrow);
    ck_assert_mem_eq(wide, ((int64_t[]){INT64_MAX, INT64_MIN}), sizeof wide);
    ck_assert_mem_eq(whole, ((uint64_t[]){UINT64_C(1) << 63, 0}), sizeof whole);
}

START_TEST(sizes_are_checked_even_when_empty)
{
    size_t bytes = 0;
    hs_error err;

    ASSERT_OK(hs_shape_bytes(&(hs_shape){0}, HS_I64, &bytes, &err));
    ck_assert_uint_eq(bytes, 8);
    ASSERT_OK(hs_shape_bytes(&SHAPE(3, 0, 5), HS_F32, &bytes, &err));
    ck_assert_uint_eq(bytes, 0);
    ASSERT_FAILS(hs_shape_bytes(&SHAPE(2, -1), HS_F32, &bytes, &err), HS_INVALID, "axis 1");
    ASSERT_FAILS(hs_shape_bytes(&SHAPE(0, INT64_C(1) << 32, INT64_C(1) << 32), HS_U8, &bytes, &err),
                 HS_INVALID, "too large");
}

START_TEST(errors_gain_context_and_show_where_they_are_cut)
{
    hs_error err;

    hs_error_set(&err, HS_IO, "cause");
    ck_assert_int_eq(hs_error_prefix(&err, "step %d", 2), HS_IO);
    ck_assert_str_eq(err.message, "step 2: cause");
    hs_error_append(&err, "%3000d", 1);
    hs_error_prefix(&err, "outer");
    ck_assert_str_eq(err.message + sizeof err.message - sizeof "...", "...");
}

static atomic_int visits[1000];
static atomic_bool stop;

static void visit(const void *context, size_t begin, size_t end, int thread)
{
    (void)thread;
    for (; begin < end; begin++)
        visits[begin]++;
    if (context)
        stop = true;
}

START_TEST(a_team_does_each_item_once_unless_cancelled)
{
    int total = 0;

    hs_parallel_for(&(hs_team){.threads = 3, .cancel = &stop}, 1000, 1e5, visit, NULL);
    for (size_t i = 0; i < 1000; i++)
        ck_assert_int_eq(atomic_exchange(&visits[i], 0), 1);
    hs_parallel_for(&(hs_team){.threads = 3, .cancel = &stop}, 1000, 1e5, visit,
                    "cancel after the first chunk");
    for (size_t i = 0; i < 1000; i++)
        total += visits[i];
    ck_assert(total > 0 && total < 100);
}

static void loop_many_times(const hs_team *team, void *context)
{
    int *expected = context;

    for (int round = 0; round < 3000; round++) {
        const size_t count = hs_random_below((size_t)PICK(5, 1000));

        hs_parallel_for(team, count, (double)PICK(10, 1000, 1000000), visit, NULL);
        for (size_t i = 0; i < count; i++)
            if (visits[i] != ++expected[i])
                ck_abort_msg("round %d returned with item %zu not done exactly once", round, i);
    }
}

START_TEST(a_thread_pool_finishes_each_loop_before_the_next)
{
    static int expected[1000];

    hs_with_openmp_threads(&(hs_team){.threads = 2}, loop_many_times, expected);
    hs_with_openmp_threads(&(hs_team){.threads = 70}, loop_many_times, expected);

    hs_intra_op_thread_pool *kept = NULL;

    for (const int *threads = (int[]){2, 70, 3, 0}; *threads; threads++)
        loop_many_times(&(hs_team){.threads = *threads, .kept = &kept}, expected);
    hs_intra_op_thread_pool_free(kept);
}

/* Each item waits for the other, so only two threads can finish them. */
static void meet(const void *context, size_t begin, size_t end, int thread)
{
    (void)context, (void)thread;
    visits[0] += (int)(end - begin);
    while (visits[0] % 2)
        sched_yield();
}

START_TEST(a_kept_thread_pool_wakes_from_its_sleep)
{
    hs_intra_op_thread_pool *kept = NULL;

    for (int round = 1; round <= 3; round++) {
        hs_parallel_for(&(hs_team){.threads = 2, .kept = &kept}, 2, 1e7, meet, NULL);
        ck_assert_int_eq(visits[0], 2 * round);
        usleep(50000);
    }
    hs_intra_op_thread_pool_free(kept);
}

Suite *hs_base_suite(void)
{
    return HS_SUITE(
        "base", half_floats_have_the_values_of_ieee_754, narrowing_rounds_to_nearest_even,
        floats_saturate_as_integers, sizes_are_checked_even_when_empty,
        errors_gain_context_and_show_where_they_are_cut, a_team_does_each_item_once_unless_cancelled,
        a_thread_pool_finishes_each_loop_before_the_next, a_kept_thread_pool_wakes_from_its_sleep);
}
