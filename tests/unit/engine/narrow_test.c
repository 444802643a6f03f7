/* narrow_test.c - what the narrow pass makes of a region, and what it refuses. */
#include "engine/compile/narrow.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/gather.h"
#include "engine/ops/reduce.h"
#include "engine/ops/strided.h"
#include "tests/unit/engine/support.h"

static hs_store store;
static hs_builder b;
static hs_error err;
static hs_graph *whole, *narrowed;
static hs_region region;

static hs_value *start(hs_dtype dtype, hs_shape shape)
{
    static const hs_op *const kept[] = {&hs_op_depth_to_space, NULL};

    hs_builder_start(&b, &store, 1, 0, 1 << 20, &err);
    b.graph->kept = kept;
    return hs_builder_input(&b, 0, dtype, &shape);
}

/* The whole graph is the region. */
static void finish(hs_value *output)
{
    hs_builder_output(&b, b.graph->output_count, output);
    ASSERT_OK(hs_builder_finish(&b, &whole));
    region = (hs_region){.nodes = (const hs_node *const *)whole->nodes,
                         .inputs = (const hs_value *const *)whole->inputs,
                         .outputs = (const hs_value *const *)whole->outputs,
                         .node_count = whole->node_count,
                         .input_count = whole->input_count,
                         .output_count = whole->output_count};
}

static void free_graphs(void)
{
    hs_graph_free(narrowed);
    hs_graph_free(whole);
    narrowed = NULL;
    ck_assert_uint_eq(store.bytes, 0);
}

/* `expected` is "Op:TYPE" for each node. */
static void assert_narrowed_to(const char *expected)
{
    char text[512] = "";

    for (int i = 0; i < whole->node_count; i++)
        ASSERT_OK(hs_check_narrowable(whole->nodes[i], &err));
    ASSERT_OK(hs_narrow_region(whole, &region, &narrowed, &err));
    for (int i = 0; i < region.node_count; i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s%s:%s", i ? " " : "",
                 region.nodes[i]->op->name, hs_dtype_name(region.nodes[i]->outputs[0]->dtype));
    ck_assert_str_eq(text, expected);
    ck_assert_int_eq(region.inputs[0]->dtype, whole->inputs[0]->dtype);
    for (int i = 0; i < whole->output_count; i++)
        ck_assert_int_eq(region.outputs[i]->dtype, whole->outputs[i]->dtype);
    ASSERT_OK(hs_graph_verify(whole, &err));
    if (narrowed)
        ASSERT_OK(hs_graph_verify(narrowed, &err));
}

static hs_value *number(int64_t value)
{
    return hs_emit_ints(&b, &value, 1);
}

START_TEST(a_kept_op_stays_whole_and_the_verifier_accepts_it)
{
    hs_value *x = start(HS_I64, SHAPE(1, 8, 3, 5));

    x = hs_emit_binary(&b, HS_ADD, x, number(INT32_MIN));
    finish(hs_emit(&b, &hs_op_depth_to_space, &((hs_depth_to_space_attrs){2, true}), x));
    assert_narrowed_to("Cast:INT32 Add:INT32 DepthToSpace:INT32 Cast:INT64");
    ck_assert_int_eq(*(const int32_t *)hs_value_tensor(region.nodes[1]->inputs[1]).data, INT32_MIN);
    narrowed->kept = NULL;
    ASSERT_FAILS(hs_graph_verify(narrowed, &err), HS_INTERNAL, "a composite is left");
    free_graphs();
}

START_TEST(bounds_and_an_argmax_stay_wide)
{
    hs_value *x = start(HS_F32, SHAPE(4, 6));
    hs_value *best = hs_emit(&b, &hs_op_arg_max, &(hs_arg_attrs){1}, x);

    best = hs_emit(&b, &hs_op_slice, NULL, best, number(1), number(INT64_MAX));
    finish(hs_emit(&b, &hs_op_gather, &(hs_axis_attrs){1}, x, best));
    assert_narrowed_to("ArgMax:INT64 Cast:INT32 Slice:INT32 Gather:FP32");
    free_graphs();
}

START_TEST(outputs_that_become_equal_stay_apart)
{
    hs_value *x = start(HS_F32, SHAPE(4));

    hs_builder_output(&b, 0, hs_emit_cast(&b, x, HS_I64));
    finish(hs_emit_cast(&b, x, HS_I32));
    assert_narrowed_to("Cast:INT32 Cast:INT32 Cast:INT64");
    ck_assert_ptr_ne(region.outputs[0]->producer->inputs[0], region.outputs[1]);
    free_graphs();
}

START_TEST(a_region_with_nothing_wide_is_left_alone)
{
    hs_value *x = start(HS_F32, SHAPE(4));

    finish(hs_emit(&b, &hs_op_slice, NULL, x, number(1), number(INT64_MAX)));
    assert_narrowed_to("Slice:FP32");
    ck_assert_ptr_null(narrowed);
    free_graphs();
}

START_TEST(what_does_not_fit_is_refused)
{
    hs_value *x = start(HS_I64, SHAPE(4));

    x = hs_emit_binary(&b, HS_ADD, x, number(INT32_MAX + INT64_C(1)));
    x = hs_emit_binary(&b, HS_MAXIMUM, x, number(INT32_MIN - INT64_C(1)));
    finish(hs_emit(&b, &hs_op_bit_cast, &(hs_cast_attrs){HS_F64}, x));
    ASSERT_FAILS(hs_check_narrowable(whole->nodes[0], &err), HS_UNSUPPORTED,
                 "constant 2147483648 does not fit");
    ASSERT_FAILS(hs_check_narrowable(whole->nodes[1], &err), HS_UNSUPPORTED,
                 "constant -2147483649 does not fit");
    ASSERT_FAILS(hs_check_narrowable(whole->nodes[2], &err), HS_UNSUPPORTED, "all the bits");
    free_graphs();
}

Suite *hs_narrow_suite(void)
{
    return HS_SUITE("narrow", a_kept_op_stays_whole_and_the_verifier_accepts_it,
                    bounds_and_an_argmax_stay_wide, outputs_that_become_equal_stay_apart,
                    a_region_with_nothing_wide_is_left_alone, what_does_not_fit_is_refused);
}
