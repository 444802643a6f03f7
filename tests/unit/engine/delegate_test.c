/* delegate_test.c - placement, regions, fallback and lifetimes. */
#include <stdlib.h>

#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/nonzero.h"
#include "engine/ops/reshape.h"
#include "engine/runtime/device.h"
#include "tests/unit/engine/mock.h"

/* Two regions around an Exp. The first has a value that stays inside it, and two that leave. */
static void build(hs_builder *b, hs_value *x, hs_value **outputs)
{
    hs_value *doubled = hs_emit_binary(b, HS_SUB, x, hs_emit_unary(b, HS_NEG, x));
    hs_value *negated = hs_emit_binary(b, HS_SUB, x, doubled);

    outputs[0] = hs_emit_binary(b, HS_SUB, hs_emit_unary(b, HS_EXP, negated), doubled);
    outputs[1] = negated;
}

static const hs_test_model recipe = {.input = {1, {HS_UNKNOWN}}, .output_count = 2, .build = build};
static hs_mock_bench bench;
static hs_error err;

static hs_delegate_device *add_device(const char *name)
{
    return hs_mock_add(&bench, &hs_mock, name);
}

static void assert_placed(int64_t length, const char *placement)
{
    hs_mock_check(&bench, &recipe, SHAPE(length), placement);
}

static void assert_counted(hs_fallback kind, uint64_t count)
{
    ck_assert_uint_eq(hs_model_fallback_count(bench.model, kind), count);
}

START_TEST(neighbours_form_one_region)
{
    const hs_delegate_device *device = add_device("mock");

    assert_placed(50, "Neg@mock Sub@mock Sub@mock Exp Sub@mock");
    ck_assert_int_eq(bench.test_run.variant->info.step_count, 3);
    ck_assert_int_eq(bench.test_run.variant->steps[0].plan->call.input_count, 1);
    ck_assert_int_eq(bench.test_run.variant->steps[0].plan->call.output_count, 2);
    ck_assert_str_eq(bench.test_run.variant->info.nodes[3].reason, "mock: no Exp");
    ck_assert(!bench.test_run.variant->info.engine_only);
    hs_test_run_execute(&bench.test_run);
    ck_assert(device->models == 1 && device->programs == 2 && device->contexts == 1);
    hs_mock_close(&bench);
}

/* Three branches of Neg, Exp and Neg, each written out before the next begins. */
static void build_branches(hs_builder *b, hs_value *x, hs_value **outputs)
{
    hs_value *starts[] = {x, hs_emit_unary(b, HS_TANH, x), hs_emit_unary(b, HS_SIN, x)};

    for (int i = 0; i < 3; i++)
        outputs[i] = hs_emit_unary(b, HS_NEG, hs_emit_unary(b, HS_EXP, hs_emit_unary(b, HS_NEG, starts[i])));
}

START_TEST(nodes_that_lie_apart_share_a_region_unless_that_makes_a_cycle)
{
    const hs_delegate_device *device = add_device("mock");

    hs_mock_check(&bench,
                  &(hs_test_model){.input = {1, {HS_UNKNOWN}}, .output_count = 3, .build = build_branches},
                  SHAPE(9), "Tanh Sin Neg@mock Neg@mock Neg@mock Exp Exp Exp Neg@mock Neg@mock Neg@mock");
    ck_assert_int_eq(device->programs, 2);
    hs_mock_close(&bench);
}

static unsigned graph_seed;

static void build_random(hs_builder *b, hs_value *x, hs_value **outputs)
{
    hs_value *values[30] = {x};
    unsigned state = graph_seed;

    for (unsigned i = 1; i < HS_COUNT_OF(values); i++) {
        hs_value *near = values[i - 1 - rand_r(&state) % HS_MIN(i, 4)], *far = values[rand_r(&state) % i];
        const int kind = rand_r(&state) % 4;

        values[i] = kind < 2 ? hs_emit_unary(b, kind ? HS_NEG : HS_COS, near)
                             : hs_emit_binary(b, kind == 2 ? HS_SUB : HS_MAXIMUM, near, far);
    }
    for (int i = 0; i < 4; i++)
        outputs[i] = values[HS_COUNT_OF(values) - 1 - 2 * i];
}

/* The most times that one path enters the delegate. No placement can have fewer regions. */
static int least_regions(const hs_variant *variant)
{
    int entries[64] = {0}, most = 0;
    bool is_delegated[64] = {0};

    for (int i = 0; i < variant->graph->node_count; i++) {
        const hs_node *node = variant->graph->nodes[i];
        const int id = node->outputs[0]->id;

        is_delegated[id] = !variant->info.nodes[i].kernel;
        for (int k = 0; k < node->input_count; k++)
            entries[id] = HS_MAX(entries[id], entries[node->inputs[k]->id] +
                                                  (is_delegated[id] && !is_delegated[node->inputs[k]->id]));
        most = HS_MAX(most, entries[id]);
    }
    return most;
}

START_TEST(random_graphs_get_the_fewest_regions_and_the_right_answer)
{
    const hs_test_model random = {.input = {1, {HS_UNKNOWN}}, .output_count = 4, .build = build_random};

    for (graph_seed = 0; graph_seed < 300; graph_seed++) {
        hs_delegate_device *first = add_device("first");
        const bool has_second = graph_seed % 3 > 0;

        if (has_second) {
            first->ops = "Sub";
            first->fails_to_compile = graph_seed % 3 == 2;
            add_device("second");
        }
        bench.model = hs_make_model(&random, &bench.options);
        hs_test_run_start(&bench.test_run, bench.model, SHAPE(7));
        hs_test_run_execute(&bench.test_run);
        hs_test_run_check(&bench.test_run, &random);
        ASSERT_OK(hs_graph_verify(bench.test_run.variant->graph, &err));
        if (!has_second)
            ck_assert_int_eq(first->programs, least_regions(bench.test_run.variant));
        hs_mock_close(&bench);
    }
}

/* One view is between two of the engine's nodes, one between the delegate's, and one on each border. */
static void build_views(hs_builder *b, hs_value *x, hs_value **outputs)
{
    const hs_unary ops[] = {HS_SIN, HS_COS, HS_NEG, HS_NEG, HS_EXP};

    for (int i = 0; i < 5; i++) {
        x = i == 3 ? hs_emit_binary(b, HS_SUB, x, hs_emit_unary(b, HS_NEG, x)) : hs_emit_unary(b, ops[i], x);
        x = i < 4 ? hs_emit_reshape(b, x, &SHAPE(2 << i, 16 >> i)) : x;
    }
    outputs[0] = x;
}

START_TEST(a_view_is_delegated_only_beside_work)
{
    add_device("mock")->ops = "Neg Sub Reshape";
    hs_mock_check(&bench, &(hs_test_model){.input = {1, {32}}, .output_count = 1, .build = build_views},
                  SHAPE(32), "Sin Cos Reshape@mock Neg@mock Reshape@mock Neg@mock Sub@mock Reshape@mock Exp");
    assert_counted(HS_FALLBACK_DECLINED, 3);
    hs_mock_close(&bench);
}

START_TEST(a_small_region_is_returned_unless_the_user_insists)
{
    add_device("far")->overhead = (hs_overhead){.ns_per_run = 1e4, .ns_per_byte = 0.35};
    assert_placed(10, "Neg@far Sub@far Sub@far Exp Sub@far");
    hs_mock_drop_model(&bench);
    bench.options.returns_small_regions = true;
    assert_placed(10, "Neg Sub Sub Exp Sub");
    ck_assert_ptr_nonnull(
        strstr(bench.test_run.variant->info.nodes[0].reason, "far: its region is too small"));
    assert_counted(HS_FALLBACK_SMALL_REGION, 4);
    bench.options.devices[0]->state->overhead.ns_per_byte = 0.15;
    assert_placed(100000, "Neg@far Sub@far Sub@far Exp Sub");
    hs_mock_close(&bench);
}

START_TEST(each_variant_is_placed_by_its_own_shapes)
{
    add_device("small")->longest = 10;
    add_device("large")->longest = 100;
    assert_placed(10, "Neg@small Sub@small Sub@small Exp Sub@small");
    assert_placed(11, "Neg@large Sub@large Sub@large Exp Sub@large");
    assert_placed(101, "Neg Sub Sub Exp Sub");
    ck_assert_str_eq(bench.test_run.variant->info.nodes[0].reason, "small: too long; large: too long");
    ck_assert(bench.test_run.variant->info.engine_only);
    hs_mock_close(&bench);
}

START_TEST(a_failed_compile_falls_back_with_its_reason)
{
    add_device("broken")->fails_to_compile = true;
    add_device("spare")->longest = 10;
    assert_placed(10, "Neg@spare Sub@spare Sub@spare Exp Sub@spare");
    assert_placed(11, "Neg Sub Sub Exp Sub");
    ck_assert_str_eq(bench.test_run.variant->info.nodes[1].reason,
                     "broken: it failed to compile: no compiler; spare: too long");
    assert_counted(HS_FALLBACK_FAILED_COMPILE, 8);
    assert_counted(HS_FALLBACK_DECLINED, 2);
    hs_mock_close(&bench);
}

START_TEST(automatic_placement_takes_only_what_is_faster)
{
    add_device("mock");
    bench.options.only_where_faster = true;
    assert_placed(50, "Neg Sub@mock Sub@mock Exp Sub@mock");
    assert_counted(HS_FALLBACK_DECLINED, 0);
    hs_mock_close(&bench);
}

START_TEST(a_forbidden_fallback_names_the_first_node)
{
    hs_variant *variant;

    add_device("mock");
    bench.options.forbids_fallback = true;
    bench.model = hs_make_model(&recipe, &bench.options);
    ASSERT_FAILS(hs_model_compile(bench.model, &SHAPE(5), "test", HS_CACHED, NULL, &variant, &err),
                 HS_UNSUPPORTED, "1 node falls back to the engine; the first is \"\" (Exp): mock: no Exp");
    hs_mock_close(&bench);
}

static hs_delegate_device *run_failing(hs_status status)
{
    hs_delegate_device *device = add_device("mock");

    assert_placed(50, "Neg@mock Sub@mock Sub@mock Exp Sub@mock");
    device->run_status = status;
    device->runs = 0;
    return device;
}

START_TEST(bad_data_fails_the_run_and_names_the_delegate)
{
    hs_delegate_device *device = run_failing(HS_INVALID);

    ASSERT_FAILS(hs_run(bench.test_run.workspace, bench.test_run.variant, &bench.test_run.args, &err),
                 HS_INVALID, "delegate \"mock\": it went wrong");
    device->run_status = HS_OK;
    assert_placed(50, "Neg@mock Sub@mock Sub@mock Exp Sub@mock");
    ck_assert_int_eq(device->runs, 3);
    assert_counted(HS_FALLBACK_FAILED_RUN, 0);
    hs_mock_close(&bench);
}

START_TEST(values_that_do_not_fit_are_run_on_the_engine_once)
{
    hs_delegate_device *device = run_failing(HS_UNSUPPORTED);

    assert_placed(50, "Neg@mock Sub@mock Sub@mock Exp Sub@mock");
    device->run_status = HS_OK;
    assert_placed(50, "Neg@mock Sub@mock Sub@mock Exp Sub@mock");
    ck_assert_int_eq(device->runs, 3);
    assert_counted(HS_FALLBACK_FAILED_RUN, 1);
    hs_mock_close(&bench);
}

START_TEST(a_lost_device_fails_no_run_and_is_not_used_again)
{
    const hs_delegate_device *device = run_failing(HS_IO);
    hs_model *strict;

    for (int i = 0; i < 3; i++)
        assert_placed(50, "Neg@mock Sub@mock Sub@mock Exp Sub@mock");
    assert_counted(HS_FALLBACK_FAILED_RUN, 3);
    assert_placed(51, "Neg Sub Sub Exp Sub");
    ck_assert_str_eq(bench.test_run.variant->info.nodes[0].reason, "mock: the device has been lost");
    ck_assert_int_eq(device->runs, 1);
    bench.options.forbids_fallback = true;
    ASSERT_FAILS(hs_try_model(&recipe, &bench.options, &strict, &err), HS_UNAVAILABLE, "has been lost");
    hs_mock_close(&bench);
}

/* Outputs from two delegates and the engine: one that feeds another, a repeat, the input and a constant. */
static void build_spread(hs_builder *b, hs_value *x, hs_value **outputs)
{
    hs_value *negated = hs_emit_unary(b, HS_NEG, x), *grown = hs_emit_unary(b, HS_EXP, negated);

    outputs[0] = outputs[3] = hs_emit_binary(b, HS_SUB, grown, negated);
    outputs[1] = x;
    outputs[2] = negated;
    outputs[4] = hs_emit_scalar(b, HS_F32, 7);
    outputs[5] = grown;
    outputs[6] = hs_emit_unary(b, HS_NEG, x);
}

START_TEST(outputs_keep_their_places_across_delegates)
{
    const hs_test_model spread = {.input = {1, {HS_UNKNOWN}}, .output_count = 7, .build = build_spread};

    add_device("first")->ops = "Sub";
    add_device("second")->longest = 10;
    hs_mock_check(&bench, &spread, SHAPE(10), "Copy Copy Neg@second Exp Copy Sub@first Copy");
    hs_mock_check(&bench, &spread, SHAPE(11), "Neg Exp Copy Copy Copy Sub@first Copy");
    hs_mock_close(&bench);
}

/* What is above zero is negated, after a late step. */
static void build_late(hs_builder *b, hs_value *x, hs_value **outputs)
{
    hs_value *negated = hs_emit_unary(b, HS_NEG, x);
    hs_value *found = hs_emit(b, &hs_op_nonzero, NULL, hs_emit_with_number(b, HS_LESS, negated, 0));

    outputs[0] = hs_emit_unary(b, HS_NEG, hs_emit(b, &hs_op_gather, &(hs_axis_attrs){0}, x, found));
    outputs[1] = negated;
}

START_TEST(what_is_late_stays_on_the_engine)
{
    add_device("mock");
    bench.model = hs_make_model(
        &(hs_test_model){.input = {1, {HS_UNKNOWN}}, .output_count = 2, .build = build_late}, &bench.options);
    hs_test_run_start(&bench.test_run, bench.model, SHAPE(50));

    const hs_variant_info *info = &bench.test_run.variant->info;

    ck_assert_str_eq(hs_placement_text(bench.test_run.variant), "Neg@mock Less NonZero Gather Neg");
    ck_assert_str_eq(info->nodes[info->node_count - 1].reason,
                     "late shape: it depends on the data, through node \"\" (NonZero)");
    assert_counted(HS_FALLBACK_LATE_SHAPE, 3);
    ck_assert_int_eq(info->outputs[0].shape.rank, HS_UNKNOWN);
    ck_assert(hs_shape_equal(&info->outputs[1].shape, &SHAPE(50)));
    hs_mock_close(&bench);
}

START_TEST(only_a_delegate_of_this_interface_and_from_its_folder_loads)
{
    hs_delegate other = hs_mock;
    hs_device *device;

    other.abi_version++;
    ASSERT_FAILS(hs_device_start(&other, "old", &(hs_device_setup){0}, bench.health, &device, &err),
                 HS_UNSUPPORTED, "built for interface");
    other.abi_version = HS_OLDEST_DELEGATE_ABI - 1;
    ASSERT_FAILS(hs_device_start(&other, "old", &(hs_device_setup){0}, bench.health, &device, &err),
                 HS_UNSUPPORTED, "built for interface");
    other.abi_version++;
    ASSERT_OK(hs_device_start(&other, "old", &(hs_device_setup){0}, bench.health, &device, &err));
    hs_device_release(device);
    other.run = NULL;
    ASSERT_FAILS(hs_device_start(&other, "half", &(hs_device_setup){0}, bench.health, &device, &err),
                 HS_INVALID, "lacks a function");
    ASSERT_FAILS(hs_device_open(".", "../dnnl", &(hs_device_setup){0}, bench.health, &device, &err),
                 HS_INVALID, "not a delegate's name");
    ASSERT_FAILS(hs_device_open(".", "absent", &(hs_device_setup){0}, bench.health, &device, &err),
                 HS_NOT_FOUND, "not installed");
}

Suite *hs_delegate_suite(void)
{
    return HS_SUITE(
        "delegates", neighbours_form_one_region, each_variant_is_placed_by_its_own_shapes,
        a_failed_compile_falls_back_with_its_reason, automatic_placement_takes_only_what_is_faster,
        nodes_that_lie_apart_share_a_region_unless_that_makes_a_cycle,
        random_graphs_get_the_fewest_regions_and_the_right_answer, a_view_is_delegated_only_beside_work,
        a_small_region_is_returned_unless_the_user_insists, a_forbidden_fallback_names_the_first_node,
        bad_data_fails_the_run_and_names_the_delegate, values_that_do_not_fit_are_run_on_the_engine_once,
        a_lost_device_fails_no_run_and_is_not_used_again, outputs_keep_their_places_across_delegates,
        what_is_late_stays_on_the_engine, only_a_delegate_of_this_interface_and_from_its_folder_loads);
}
