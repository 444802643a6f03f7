/* variant_test.c - listing, matching, caching and running variants. */
#include "engine/runtime/run.h"
#include "hotshape/profile.h"
#include "tests/unit/engine/support.h"

static hs_error err;

static hs_shape batch_of(int64_t size)
{
    return SHAPE(size, 8, 24, 24);
}

static hs_model *mixed_model(hs_model_options options)
{
    return hs_make_model(&hs_mixed_model, &options);
}

static hs_status find(hs_model *model, hs_shape shape)
{
    hs_variant *variant = hs_model_find_variant(model, &shape);

    hs_variant_release(variant);
    return variant ? HS_OK : hs_fail(&err, HS_NOT_FOUND, "there is no such variant");
}

static void use(hs_model *model, int64_t batch)
{
    hs_test_run test_run;

    hs_test_run_start(&test_run, model, batch_of(batch));
    hs_test_run_end(&test_run);
}

START_TEST(variants_share_one_copy_of_the_weights)
{
    hs_model *model = mixed_model(hs_test_options(2));
    const size_t loaded = hs_model_weight_bytes(model);

    for (int64_t batch = 1; batch <= 4; batch++) {
        hs_test_run test_run;

        hs_test_run_start(&test_run, model, batch_of(batch));
        hs_test_run_execute(&test_run);
        hs_test_run_check(&test_run, &hs_mixed_model);
        hs_test_run_end(&test_run);
    }
    ck_assert_uint_lt(hs_model_weight_bytes(model), loaded + loaded / 10);
    hs_model_free(model);
}

START_TEST(the_number_of_threads_changes_no_bit)
{
    hs_model *models[] = {mixed_model(hs_test_options(1)), mixed_model(hs_test_options(3))};
    hs_test_run test_runs[2];

    for (int i = 0; i < 2; i++) {
        hs_test_run_start(&test_runs[i], models[i], batch_of(5));
        hs_test_run_execute(&test_runs[i]);
    }
    for (int i = 0; i < hs_mixed_model.output_count; i++)
        hs_assert_close(&test_runs[1].outputs[i], &test_runs[0].outputs[i], 0, "on three threads");
    for (int i = 0; i < 2; i++) {
        hs_test_run_end(&test_runs[i]);
        hs_model_free(models[i]);
    }
}

START_TEST(only_shapes_that_fit_the_model_are_listed)
{
    hs_model *model = mixed_model(hs_test_options(1));
    const hs_shape rows[] = {batch_of(1), batch_of(0), batch_of(-2), SHAPE(1, 8, 24), SHAPE(1, 8, 24, 25)};

    ASSERT_OK(hs_test_list(model, rows[0], &err));
    ASSERT_OK(hs_test_list(model, rows[1], &err));
    ASSERT_FAILS(hs_test_list(model, rows[2], &err), HS_INVALID, "negative");
    ASSERT_FAILS(hs_test_list(model, rows[3], &err), HS_INVALID, "takes [-1,8,24,24]");
    ASSERT_FAILS(hs_test_list(model, rows[4], &err), HS_INVALID, "takes [-1,8,24,24]");
    ck_assert_int_eq(find(model, batch_of(2)), HS_NOT_FOUND);
    ASSERT_OK(find(model, batch_of(1)));
    ck_assert_uint_eq(hs_model_listed_count(model), 2);
    hs_model_free(model);
}

START_TEST(the_cache_drops_the_least_recently_used_but_not_from_under_a_run)
{
    hs_model_options options = hs_test_options(1);
    const hs_shape listed = batch_of(9);
    hs_test_run held;

    options.max_cached_variants = 2;

    hs_model *model = mixed_model(options);

    ASSERT_OK(hs_test_list(model, listed, &err));
    use(model, 1);
    hs_test_run_start(&held, model, batch_of(2));
    use(model, 1);
    use(model, 3);
    ck_assert_uint_eq(hs_model_compile_count(model), 3);
    ck_assert_int_eq(find(model, batch_of(2)), HS_NOT_FOUND);
    ASSERT_OK(find(model, batch_of(1)));
    ASSERT_OK(find(model, listed));
    hs_test_run_execute(&held);
    hs_test_run_check(&held, &hs_mixed_model);
    hs_test_run_end(&held);
    hs_model_free(model);
}

static pthread_barrier_t start_together;

static void *race(void *model)
{
    for (int64_t batch = 1; batch <= 3; batch++) {
        hs_test_run test_run;

        pthread_barrier_wait(&start_together);
        hs_test_run_start(&test_run, model, batch_of(batch));
        hs_test_run_execute(&test_run);
        hs_test_run_check(&test_run, &hs_mixed_model);
        hs_test_run_end(&test_run);
    }
    return NULL;
}

START_TEST(callers_that_race_share_one_compile)
{
    hs_model *model = mixed_model(hs_test_options(1));
    pthread_t threads[6];

    pthread_barrier_init(&start_together, NULL, HS_COUNT_OF(threads));
    for (size_t i = 0; i < HS_COUNT_OF(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, race, model), 0);
    for (size_t i = 0; i < HS_COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    ck_assert_uint_eq(hs_model_compile_count(model), 3);
    hs_model_free(model);
}

START_TEST(shapes_that_need_too_much_memory_are_refused)
{
    hs_model_options options = hs_test_options(1);
    const hs_shape large = batch_of(6), vast = batch_of(INT64_C(1) << 30);
    hs_variant *variant;

    options.max_run_bytes = 1 << 20;

    hs_model *model = mixed_model(options);

    use(model, 2);
    ASSERT_FAILS(hs_model_compile(model, &large, "test", HS_CACHED, NULL, &variant, &err), HS_TOO_LARGE,
                 "the limit is 1048576");
    ASSERT_FAILS(hs_model_compile(model, &vast, "test", HS_CACHED, NULL, &variant, &err), HS_TOO_LARGE,
                 "the limit is 1048576");
    hs_model_free(model);
}

START_TEST(a_cancelled_run_stops_and_the_next_is_right)
{
    hs_model *model = mixed_model(hs_test_options(2));
    atomic_bool cancel = true;
    hs_profile *profile;
    hs_test_run test_run;

    hs_test_run_start(&test_run, model, batch_of(1));
    test_run.args.cancel = &cancel;
    ck_assert_int_eq(hs_profile_create(&profile, &err), HS_OK);
    test_run.args.profile = profile;
    ASSERT_FAILS(hs_run(test_run.workspace, test_run.variant, &test_run.args, &err), HS_CANCELLED,
                 "cancelled");
    ck_assert_ptr_null(hs_profile_next(profile, NULL));
    ck_assert_uint_eq(hs_variant_best_ns(test_run.variant), UINT64_MAX);
    cancel = false;
    hs_test_run_execute(&test_run);
    hs_test_run_check(&test_run, &hs_mixed_model);
    ck_assert_uint_eq(hs_profile_next(profile, NULL)->calls, 1);
    hs_profile_free(profile);
    hs_test_run_end(&test_run);
    hs_model_free(model);
}

START_TEST(variants_and_stages_share_one_limit_on_memory)
{
    hs_model_options few_bytes = hs_test_options(1);
    size_t most_cached = 0;

    few_bytes.max_cached_variants = 1000;
    few_bytes.max_cached_bytes = 1 << 20;

    hs_model *late = hs_make_model(&hs_late_model, &few_bytes);

    for (int64_t length = 1; length <= 1000; length++) {
        hs_test_run each;

        hs_test_run_start(&each, late, SHAPE(length));
        hs_test_run_execute(&each);
        ck_assert_uint_eq(each.workspace->heap.used, 0);
        hs_test_run_end(&each);
        ck_assert_uint_le(late->cache_budget.bytes, few_bytes.max_cached_bytes);
        most_cached = HS_MAX(most_cached, late->variants.count);
    }
    ck_assert_uint_gt(late->cache_budget.bytes, few_bytes.max_cached_bytes / 2);
    ck_assert(most_cached > 1 && most_cached < 500);
    hs_model_free(late);
}

Suite *hs_variant_suite(void)
{
    return HS_SUITE("variants", variants_share_one_copy_of_the_weights, the_number_of_threads_changes_no_bit,
                    only_shapes_that_fit_the_model_are_listed,
                    the_cache_drops_the_least_recently_used_but_not_from_under_a_run,
                    callers_that_race_share_one_compile, shapes_that_need_too_much_memory_are_refused,
                    a_cancelled_run_stops_and_the_next_is_right,
                    variants_and_stages_share_one_limit_on_memory);
}
