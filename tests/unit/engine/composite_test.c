/* composite_test.c - an op that a delegate keeps stays whole through every pass, and otherwise is decomposed.
 */
#include "engine/compile/passes.h"
#include "engine/ops/attention.h"
#include "engine/ops/axes.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"
#include "tests/unit/engine/mock.h"

static hs_mock_bench bench;
static hs_error err;

static hs_delegate_device *add_keeper(const char *name)
{
    hs_delegate_device *device = hs_mock_add(&bench, &hs_keeping_mock, name);

    device->ops = "DepthToSpace Attention";
    return device;
}

static hs_value *shuffle(hs_builder *b, hs_value *x)
{
    return hs_emit(b, &hs_op_depth_to_space, &((hs_depth_to_space_attrs){2, true}), x);
}

static void build_shuffle(hs_builder *b, hs_value *x, hs_value **outputs)
{
    outputs[0] = hs_emit_unary(b, HS_EXP, shuffle(b, hs_emit_unary(b, HS_NEG, x)));
}

static const hs_test_model one_shuffle = {
    .input = {4, {HS_UNKNOWN, 8, 3, 5}}, .output_count = 1, .build = build_shuffle};

static void assert_shuffle_placed(int64_t batch, const char *placement)
{
    hs_mock_check(&bench, &one_shuffle, SHAPE(batch, 8, 3, 5), placement);
}

static const char *reason_for(const char *op)
{
    const hs_node_info *node = bench.test_run.variant->info.nodes;

    while (strcmp(node->op, op) != 0)
        node++;
    return node->reason;
}

START_TEST(a_kept_op_is_one_node_and_a_declined_one_still_runs)
{
    add_keeper("keeper")->longest = 2;
    assert_shuffle_placed(2, "Neg DepthToSpace@keeper Exp");
    assert_shuffle_placed(3, "Neg Transpose Exp");
    ck_assert_str_eq(reason_for("Transpose"), "as one DepthToSpace, keeper: too long; keeper: no Transpose");
    hs_mock_close(&bench);
}

START_TEST(a_kept_op_that_fails_to_compile_is_decomposed_afterwards)
{
    add_keeper("keeper")->fails_to_compile = true;
    hs_mock_add(&bench, &hs_mock, "other");
    assert_shuffle_placed(2, "Neg@other Transpose Exp");
    ck_assert_ptr_nonnull(
        strstr(reason_for("Transpose"), "as one DepthToSpace, keeper: it failed to compile: no compiler"));
    hs_mock_close(&bench);
}

START_TEST(the_order_of_two_delegates_does_not_matter)
{
    for (int keeper_at = 0; keeper_at < 2; keeper_at++) {
        for (int at = 0; at < 2; at++) {
            /* The other would take the op too, but has not asked for it whole. */
            if (at == keeper_at)
                add_keeper("keeper");
            else
                hs_mock_add(&bench, &hs_mock, "other")->ops = "Neg DepthToSpace";
        }
        assert_shuffle_placed(2, "Neg@other DepthToSpace@keeper Exp");
        hs_mock_close(&bench);
    }
}

START_TEST(another_model_inherits_nothing)
{
    add_keeper("keeper");
    assert_shuffle_placed(2, "Neg DepthToSpace@keeper Exp");

    hs_mock_bench plain = {.options = hs_test_options(1)};

    plain.options.keeps_graphs = true;
    hs_mock_check(&plain, &one_shuffle, SHAPE(2, 8, 3, 5), "Neg Transpose Exp");
    ck_assert(!hs_graph_keeps(plain.test_run.variant->graph, &hs_op_depth_to_space));
    hs_mock_close(&plain);
    hs_mock_close(&bench);
}

static void build_two_shuffles(hs_builder *b, hs_value *x, hs_value **outputs)
{
    outputs[0] = shuffle(b, x);
    outputs[1] = shuffle(b, hs_emit_reshape(b, hs_emit_unary(b, HS_EXP, x), &SHAPE(2, 4, 3, 5)));
}

START_TEST(of_two_instances_one_may_be_kept)
{
    add_keeper("keeper")->longest = 1;
    hs_mock_check(
        &bench,
        &(hs_test_model){.input = {4, {HS_UNKNOWN, 8, 3, 5}}, .output_count = 2, .build = build_two_shuffles},
        SHAPE(1, 8, 3, 5), "Exp Transpose DepthToSpace@keeper");
    hs_mock_close(&bench);
}

static void build_spelled_shuffle(hs_builder *b, hs_value *x, hs_value **outputs)
{
    x = hs_emit_reshape(b, x, &SHAPE(2, 2, 2, 2, 3, 5));
    x = hs_emit(b, &hs_op_transpose, &((hs_transpose_attrs){{6, {0, 1, 4, 2, 5, 3}}}), x);
    outputs[0] = hs_emit_reshape(b, x, &SHAPE(2, 2, 6, 10));
}

START_TEST(a_shuffle_that_arrives_decomposed_is_fused_back)
{
    add_keeper("keeper");
    hs_mock_check(&bench,
                  &(hs_test_model){
                      .input = {4, {HS_UNKNOWN, 8, 3, 5}}, .output_count = 1, .build = build_spelled_shuffle},
                  SHAPE(2, 8, 3, 5), "DepthToSpace@keeper");
    ck_assert_int_eq(bench.test_run.variant->info.node_count, 1);
    hs_mock_close(&bench);
}

static hs_value *spelled_attention(hs_builder *b, hs_value *x, hs_value **out_weights)
{
    hs_value *keys = hs_emit_unary(b, HS_NEG, x), *values = hs_emit_unary(b, HS_ABS, x);
    hs_value *scores = hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){0}, x,
                               hs_emit(b, &hs_op_transpose, &(hs_transpose_attrs){0}, keys));

    scores = hs_emit_binary(b, HS_ADD, values, hs_emit_with_number(b, HS_DIV, scores, 4));
    *out_weights = hs_emit(b, &hs_op_softmax, &(hs_axis_attrs){-1}, scores);
    return hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){0}, *out_weights, values);
}

static void build_attention(hs_builder *b, hs_value *x, hs_value **outputs)
{
    outputs[0] = spelled_attention(b, x, &(hs_value *){NULL});
}

static void build_attention_with_weights(hs_builder *b, hs_value *x, hs_value **outputs)
{
    outputs[0] = spelled_attention(b, x, &outputs[1]);
}

START_TEST(attention_is_fused_back_unless_its_weights_are_needed)
{
    add_keeper("keeper");
    hs_mock_check(
        &bench, &(hs_test_model){.input = {2, {HS_UNKNOWN, 6}}, .output_count = 1, .build = build_attention},
        SHAPE(6, 6), "Neg Abs Attention@keeper");
    hs_mock_drop_model(&bench);
    hs_mock_check(&bench,
                  &(hs_test_model){.input = {2, {HS_UNKNOWN, 6}},
                                   .output_count = 2,
                                   .build = build_attention_with_weights},
                  SHAPE(6, 6), "Neg Abs MatMul Div Add Softmax MatMul");
    hs_mock_close(&bench);
}

/* Such as a device with no 64-bit integers would ask for. */
static hs_value *narrow_rule(hs_builder *b, const hs_node *node)
{
    if (node->op != &hs_op_depth_to_space || node->inputs[0]->dtype != HS_I64)
        return NULL;
    return hs_emit_cast(b, hs_emit(b, node->op, node->attrs, hs_emit_cast(b, node->inputs[0], HS_I32)),
                        HS_I64);
}

START_TEST(the_kept_set_travels_with_the_graph)
{
    static const hs_op *const shuffles[] = {&hs_op_depth_to_space, NULL}, *const attention[] = {
                                                                              &hs_op_attention, NULL};
    hs_graph *model, *variant, *narrowed;
    hs_store store = {0};
    size_t budget = 0;
    hs_builder b;

    hs_builder_start(&b, &store, 1, 1, 0, &err);
    hs_builder_output(&b, 0, shuffle(&b, hs_builder_input(&b, 0, HS_I64, &(hs_shape){.rank = HS_UNKNOWN})));
    ASSERT_OK(hs_builder_finish(&b, &model));
    ASSERT_OK(hs_specialize(model, &(hs_input_shapes){&SHAPE(1, 4, 2, 2)}, shuffles, true, &budget, &variant,
                            &err));
    ASSERT_OK(hs_rewrite(variant, &(hs_pass){"narrow", narrow_rule}, &budget, &narrowed, &err));
    ck_assert(narrowed->node_count == 3 && narrowed->nodes[1]->op == &hs_op_depth_to_space);
    ck_assert_int_eq(narrowed->nodes[1]->outputs[0]->dtype, HS_I32);
    narrowed->kept = attention;
    ASSERT_FAILS(hs_graph_verify(narrowed, &err), HS_INTERNAL,
                 "a composite is left that the graph does not keep");
    hs_graph_free(narrowed);
    hs_graph_free(variant);
    hs_graph_free(model);
}

Suite *hs_composite_suite(void)
{
    return HS_SUITE("composites", a_kept_op_is_one_node_and_a_declined_one_still_runs,
                    a_kept_op_that_fails_to_compile_is_decomposed_afterwards,
                    the_order_of_two_delegates_does_not_matter, another_model_inherits_nothing,
                    of_two_instances_one_may_be_kept, a_shuffle_that_arrives_decomposed_is_fused_back,
                    attention_is_fused_back_unless_its_weights_are_needed,
                    the_kept_set_travels_with_the_graph);
}
