/* delegate_test.c - placement, regions and lifetimes. */
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/nonzero.h"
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

static const hs_test_model recipe = {{1, {HS_UNKNOWN}}, 2, build};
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

START_TEST(neighbours_form_one_region)
{
    const hs_delegate_device *device = add_device("mock");

    assert_placed(50, "Neg@mock Sub@mock Sub@mock Exp Sub@mock");
    ck_assert_int_eq(bench.trial.variant->info.step_count, 3);
    ck_assert_int_eq(bench.trial.variant->steps[0].call.input_count, 1);
    ck_assert_int_eq(bench.trial.variant->steps[0].call.output_count, 2);
    ck_assert_str_eq(bench.trial.variant->info.nodes[3].reason, "mock: no Exp");
    ck_assert(!bench.trial.variant->info.engine_only);
    hs_trial_run(&bench.trial);
    ck_assert(device->models == 1 && device->programs == 2 && device->contexts == 1);
    hs_mock_close(&bench);
}

START_TEST(each_variant_is_placed_by_its_own_shapes)
{
    add_device("small")->longest = 10;
    add_device("large")->longest = 100;
    assert_placed(10, "Neg@small Sub@small Sub@small Exp Sub@small");
    assert_placed(11, "Neg@large Sub@large Sub@large Exp Sub@large");
    assert_placed(101, "Neg Sub Sub Exp Sub");
    ck_assert_str_eq(bench.trial.variant->info.nodes[0].reason, "small: too long; large: too long");
    ck_assert(bench.trial.variant->info.engine_only);
    hs_mock_close(&bench);
}

START_TEST(a_failed_compile_falls_back_with_its_reason)
{
    add_device("broken")->fails_to_compile = true;
    add_device("spare")->longest = 10;
    assert_placed(10, "Neg@spare Sub@spare Sub@spare Exp Sub@spare");
    assert_placed(11, "Neg Sub Sub Exp Sub");
    ck_assert_str_eq(bench.trial.variant->info.nodes[1].reason,
                     "broken: it failed to compile: no compiler; spare: too long");
    hs_mock_close(&bench);
}

START_TEST(automatic_placement_takes_only_what_is_faster)
{
    add_device("mock");
    bench.options.only_where_faster = true;
    assert_placed(50, "Neg Sub@mock Sub@mock Exp Sub@mock");
    hs_mock_close(&bench);
}

START_TEST(a_failed_run_names_the_delegate)
{
    hs_delegate_device *device = add_device("mock");

    assert_placed(50, "Neg@mock Sub@mock Sub@mock Exp Sub@mock");
    device->fails_to_run = true;
    ASSERT_FAILS(hs_run(bench.trial.worker, bench.trial.variant, &bench.trial.args, &err), HS_IO,
                 "delegate \"mock\": unplugged");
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
    const hs_test_model spread = {{1, {HS_UNKNOWN}}, 7, build_spread};

    add_device("first")->ops = "Sub";
    add_device("second")->longest = 10;
    hs_mock_check(&bench, &spread, SHAPE(10), "Neg@second Exp Sub@first Copy Copy Copy Copy");
    hs_mock_check(&bench, &spread, SHAPE(11), "Neg Exp Sub@first Copy Copy Copy Copy");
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
    bench.model = hs_make_model(&(hs_test_model){{1, {HS_UNKNOWN}}, 2, build_late}, &bench.options);
    hs_trial_start(&bench.trial, bench.model, SHAPE(50));

    const hs_variant_info *info = &bench.trial.variant->info;

    ck_assert_str_eq(hs_placement_text(bench.trial.variant), "Neg@mock Less NonZero Gather Neg");
    ck_assert_str_eq(info->nodes[info->node_count - 1].reason, "late steps stay on the engine");
    ck_assert_int_eq(info->outputs[0].shape.rank, HS_UNKNOWN);
    ck_assert(hs_shape_equal(&info->outputs[1].shape, &SHAPE(50)));
    hs_mock_close(&bench);
}

START_TEST(only_a_delegate_of_this_interface_and_from_its_folder_loads)
{
    hs_delegate other = hs_mock;
    hs_device *device;

    other.abi_version++;
    ASSERT_FAILS(hs_device_start(&other, "old", &(hs_device_setup){0}, &device, &err), HS_UNSUPPORTED,
                 "built for interface");
    ASSERT_FAILS(hs_device_open(".", "../dnnl", &(hs_device_setup){0}, &device, &err), HS_INVALID,
                 "not a delegate's name");
    ASSERT_FAILS(hs_device_open(".", "absent", &(hs_device_setup){0}, &device, &err), HS_NOT_FOUND,
                 "not installed");
}

Suite *hs_delegate_suite(void)
{
    return HS_SUITE("delegates", neighbours_form_one_region, each_variant_is_placed_by_its_own_shapes,
                    a_failed_compile_falls_back_with_its_reason,
                    automatic_placement_takes_only_what_is_faster, a_failed_run_names_the_delegate,
                    outputs_keep_their_places_across_delegates, what_is_late_stays_on_the_engine,
                    only_a_delegate_of_this_interface_and_from_its_folder_loads);
}
