/* vulkan_test.c - what the Vulkan delegate asks of its driver, and how it takes a refusal. */
#include <math.h>

#include "engine/ops/elementwise.h"
#include "engine/ops/matmul.h"
#include "tests/unit/engine/mock.h"
#include "tests/unit/vulkan/spy.h"

static hs_spy *const spy = &hs_vulkan_spy;
static hs_mock_bench bench;

static void build_layer(hs_builder *b, hs_value *x, hs_value **outputs)
{
    x = hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){0}, x, hs_random_weights(b, SHAPE(32, 128)));
    outputs[0] = hs_emit_unary(b, HS_NEG, x);
    outputs[1] = hs_emit_unary(b, HS_ABS, x);
}

static const hs_test_model layer = {.input = {2, {HS_UNKNOWN, 32}}, .output_count = 2, .build = build_layer};
static const char on_device[] = "MatMul@vulkan Neg@vulkan Abs@vulkan", on_engine[] = "MatMul Neg Abs";

/* With one tile there are few pipelines to build. */
static void start(hs_spy settings)
{
    static const hs_device_option tile = {"tiles", "16x64"};

    *spy = settings;
    bench.setup = (hs_device_setup){.options = &tile, .option_count = 1};
    hs_mock_add(&bench, &hs_delegate_module, "vulkan");
}

static void check_layer(int64_t rows, const char *placement)
{
    hs_mock_check(&bench, &layer, SHAPE(rows, 32), placement);
}

static uint64_t failed_runs(void)
{
    return hs_model_fallback_count(bench.model, HS_FALLBACK_FAILED_RUN);
}

static void assert_nothing_is_held(void)
{
    hs_mock_drop_model(&bench);
    ck_assert_int_eq(spy->live_objects, 0);
    ck_assert_int_eq(spy->live_allocations, 0);
    ck_assert_int_eq(bench.health->memory_bytes, 0);
}

static void finish(void)
{
    assert_nothing_is_held();
    hs_mock_close(&bench);
}

START_TEST(a_warmed_run_is_one_submission_and_nothing_else)
{
    start((hs_spy){0});
    check_layer(3, on_device);
    ck_assert_int_eq(spy->dispatches, 3);
    ck_assert_int_eq(spy->barriers, 1);

    const hs_spy before = *spy;

    hs_test_run_execute(&bench.test_run);
    ck_assert_int_eq(spy->submissions, before.submissions + 1);
    ck_assert_int_eq(spy->creations, before.creations);
    ck_assert_int_eq(spy->dispatches, before.dispatches);
    ck_assert_uint_eq(failed_runs(), 0);
    finish();
}

START_TEST(weights_are_uploaded_once_and_an_evicted_variant_holds_nothing)
{
    start((hs_spy){0});
    bench.options.max_cached_variants = 1;
    check_layer(3, on_device);
    ck_assert_int_eq(spy->submissions, 2);

    const hs_spy first = *spy;

    for (int i = 1; i <= 3; i++) {
        check_layer(3 + i % 2, on_device);
        ck_assert_int_eq(spy->submissions, first.submissions + i);
        ck_assert_int_eq(spy->live_objects, first.live_objects);
        ck_assert_int_eq(spy->live_allocations, first.live_allocations);
    }
    finish();
}

START_TEST(too_many_workgroups_go_in_several_dispatches)
{
    start((hs_spy){.most_workgroups = 3});
    check_layer(70, on_device);
    ck_assert_int_gt(spy->dispatches, 3);
    ck_assert_uint_eq(failed_runs(), 0);
    finish();
}

START_TEST(a_new_shape_builds_no_pipeline_and_each_keeps_specials)
{
    start((hs_spy){0});
    bench.options.max_cached_variants = 1;
    check_layer(3, on_device);

    const int built = spy->pipelines;

    check_layer(1, on_device);
    check_layer(200, on_device);
    ck_assert_int_eq(spy->pipelines, built);
    ck_assert_int_eq(spy->modules_that_keep_specials, built);
    finish();
}

START_TEST(memory_that_is_all_one_is_mapped_even_if_it_is_not_cached)
{
    start((hs_spy){.has_no_cached_memory = true});
    check_layer(3, on_device);
    ck_assert_int_eq(spy->submissions, 1);
    ck_assert_int_eq(spy->live_allocations, 2);
    finish();
}

static void build_long_product(hs_builder *b, hs_value *x, hs_value **outputs)
{
    outputs[0] = hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){0}, x, hs_random_weights(b, SHAPE(70000, 4)));
}

START_TEST(lavapipes_limit_on_loops_does_not_bind_a_gpu)
{
    start((hs_spy){0});
    hs_mock_check(
        &bench,
        &(hs_test_model){.input = {2, {HS_UNKNOWN, 70000}}, .output_count = 1, .build = build_long_product},
        SHAPE(1, 70000), "MatMul@vulkan");
    finish();
}

START_TEST(a_tensor_past_the_range_of_a_binding_is_declined)
{
    start((hs_spy){.largest_range = 32 * 128 * sizeof(float)});
    check_layer(32, on_device);
    check_layer(33, on_engine);
    ck_assert_str_eq(bench.test_run.variant->info.nodes[0].reason,
                     "vulkan: a tensor of 4224 elements passes the device's limit of 16384 bytes");
    finish();
}

START_TEST(the_count_of_allocations_is_respected)
{
    start((hs_spy){.most_allocations = 2});
    check_layer(3, on_device);
    ck_assert_int_le(spy->live_allocations, 2);
    ck_assert_uint_eq(failed_runs(), 1);
    finish();
}

START_TEST(any_creation_may_fail)
{
    int failures = 0;

    start((hs_spy){0});
    do {
        assert_nothing_is_held();
        *spy = (hs_spy){.creations_until_failure = ++failures};
        bench.model = hs_make_model(&layer, &bench.options);
        hs_test_run_start(&bench.test_run, bench.model, SHAPE(3, 32));
        for (int run = 0; run < 2; run++) {
            hs_test_run_execute(&bench.test_run);
            hs_test_run_check(&bench.test_run, &layer);
        }
        /* A run that was short of memory does not spoil the next. */
        ck_assert_uint_eq(failed_runs() +
                              hs_model_fallback_count(bench.model, HS_FALLBACK_FAILED_COMPILE) / 3,
                          spy->creations >= failures);
    } while (spy->creations >= failures);
    ck_assert_int_gt(failures, 15);
    finish();
}

START_TEST(a_lost_device_fails_no_run)
{
    start((hs_spy){0});
    check_layer(3, on_device);
    spy->submission_result = VK_ERROR_DEVICE_LOST;
    spy->submissions = 0;
    check_layer(3, on_device);
    check_layer(3, on_device);
    check_layer(4, on_engine);
    ck_assert_int_eq(spy->submissions, 1);
    finish();
}

static void check_dropped_run(int64_t rows)
{
    start((hs_spy){0});
    check_layer(3, on_device);
    spy->dropped_submission = spy->submissions + 1;
    check_layer(rows, on_device);
    ck_assert_uint_eq(failed_runs(), 1);
    check_layer(4, on_engine);
    finish();
}

START_TEST(a_dropped_run_is_not_answered_with_another_variants_result)
{
    check_dropped_run(2);
}

START_TEST(a_repeated_run_needs_its_own_proof)
{
    check_dropped_run(3);
}

START_TEST(a_dropped_upload_leaves_its_region_to_the_engine)
{
    start((hs_spy){.dropped_submission = 1});
    check_layer(3, on_engine);
    ck_assert(!bench.health->is_up);
    finish();
}

/* No ONNX op reaches these two. Adding the input's zero keeps the powers from being folded. */
static void build_whole_logarithms(hs_builder *b, hs_value *x, hs_value **outputs)
{
    float powers[2][32];

    for (int i = 0; i < 32; i++) {
        powers[0][i] = ldexpf(1, 7 * i - 109);
        powers[1][i] = (float)pow(10, i % 11);
    }
    x = hs_emit_with_number(b, HS_MUL, x, 0);
    for (int i = 0; i < 2; i++) {
        hs_value *y = hs_emit_binary(
            b, HS_ADD, x,
            hs_emit_tensor(b, &(hs_tensor){.dtype = HS_F32, .shape = {1, {32}}, .data = powers[i]}));

        y = hs_emit_unary(b, i == 0 ? HS_LOG2 : HS_LOG10, y);
        outputs[i] = hs_emit_unary(b, HS_CEIL, y);
        outputs[i] = hs_emit_binary(b, HS_ADD, outputs[i], hs_emit_unary(b, HS_FLOOR, y));
    }
}

START_TEST(logarithms_of_powers_are_whole)
{
    start((hs_spy){0});
    hs_mock_check(
        &bench,
        &(hs_test_model){.input = {2, {HS_UNKNOWN, 32}}, .output_count = 2, .build = build_whole_logarithms},
        SHAPE(1, 32),
        "Mul@vulkan Add@vulkan Log2@vulkan Ceil@vulkan Floor@vulkan Add@vulkan "
        "Add@vulkan Log10@vulkan Ceil@vulkan Floor@vulkan Add@vulkan");
    ck_assert_uint_eq(failed_runs(), 0);
    finish();
}

static Suite *vulkan_suite(void)
{
    return HS_SUITE(
        "vulkan", a_warmed_run_is_one_submission_and_nothing_else,
        weights_are_uploaded_once_and_an_evicted_variant_holds_nothing,
        too_many_workgroups_go_in_several_dispatches, a_new_shape_builds_no_pipeline_and_each_keeps_specials,
        memory_that_is_all_one_is_mapped_even_if_it_is_not_cached,
        lavapipes_limit_on_loops_does_not_bind_a_gpu, a_tensor_past_the_range_of_a_binding_is_declined,
        the_count_of_allocations_is_respected, any_creation_may_fail, a_lost_device_fails_no_run,
        a_dropped_run_is_not_answered_with_another_variants_result, a_repeated_run_needs_its_own_proof,
        a_dropped_upload_leaves_its_region_to_the_engine, logarithms_of_powers_are_whole);
}

hs_suite_maker *const hs_test_suites[] = {vulkan_suite, NULL};
