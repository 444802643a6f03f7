#include <stdlib.h>

#include "engine/ops/axes.h"
#include "engine/ops/matmul.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"
#include "tests/unit/engine/support.h"

static hs_store store;
static hs_builder builder, *const b = &builder;
static hs_error err;

static hs_value *start(hs_shape input, size_t fold_budget)
{
    hs_builder_start(b, &store, 1, 1, fold_budget, &err);
    return hs_builder_input(b, 0, HS_F32, &input);
}

static hs_graph *finish(hs_value *output)
{
    hs_graph *graph = NULL;

    hs_builder_output(b, 0, output);
    ASSERT_OK(hs_builder_finish(b, &graph));
    ASSERT_OK(hs_graph_verify(graph, &err));
    return graph;
}

static void assert_prints(hs_graph *graph, const char *expected)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    hs_graph_print(graph, out);
    fclose(out);
    ck_assert_str_eq(text, expected);
    free(text);
    hs_graph_free(graph);
    ck_assert_uint_eq(store.bytes, 0);
}

START_TEST(duplicates_merge_constants_fold_and_dead_code_goes)
{
    hs_value *x = start(SHAPE(2, 3), 0);
    hs_value *six = hs_emit_with_number(b, HS_MUL, hs_emit_scalar(b, HS_F32, 2), 3);
    hs_value *left = hs_emit_binary(b, HS_ADD, x, six), *right = hs_emit_with_number(b, HS_ADD, x, 6);

    hs_emit_unary(b, HS_EXP, left);
    x = hs_emit_transpose(b, hs_emit_binary(b, HS_MUL, left, right), &(hs_ints){2, {1, 0}});
    assert_prints(finish(x), "%0 = input : FP32[2,3]\n"
                             "%2 = Add(%0, FP32[]=6) : FP32[2,3]\n"
                             "%3 = Mul(%2, %2) : FP32[2,3]\n"
                             "%4 = Transpose(%3) perm=[1,0] : FP32[3,2]\n"
                             "return %4\n");
}

START_TEST(nodes_that_differ_in_an_attribute_stay_apart)
{
    hs_value *x = start(SHAPE(4), 0);
    hs_value *gentle = hs_emit(b, &hs_unary_ops[HS_LEAKY_RELU], &(hs_unary_attrs){.alpha = 0.5f}, x);
    hs_value *steep = hs_emit(b, &hs_unary_ops[HS_LEAKY_RELU], &(hs_unary_attrs){.alpha = 2}, x);

    assert_prints(finish(hs_emit_binary(b, HS_SUB, gentle, steep)), "%0 = input : FP32[4]\n"
                                                                    "%1 = LeakyRelu(%0) alpha=0.5 : FP32[4]\n"
                                                                    "%2 = LeakyRelu(%0) alpha=2 : FP32[4]\n"
                                                                    "%3 = Sub(%1, %2) : FP32[4]\n"
                                                                    "return %3\n");
}

START_TEST(what_is_over_the_folding_budget_is_left_to_run)
{
    start(SHAPE(1), 1 << 20);

    hs_value *one = hs_emit_scalar(b, HS_F32, 1);

    ck_assert(hs_emit(b, &hs_op_expand, NULL, one, hs_emit_ints(b, (int64_t[]){1000, 200}, 2))->constant);
    assert_prints(finish(hs_emit(b, &hs_op_expand, NULL, one, hs_emit_ints(b, (int64_t[]){200, 1000}, 2))),
                  "%0 = input : FP32[1]\n"
                  "%3 = Expand(FP32[]=1, INT64[2]) : FP32[200,1000]\n"
                  "return %3\n");
}

START_TEST(deferred_folding_leaves_large_results_and_spends_no_budget)
{
    start(SHAPE(1), 1 << 20);

    hs_value *one = hs_emit_scalar(b, HS_F32, 1);

    b->defers_folding = true;
    ck_assert(hs_emit(b, &hs_op_expand, NULL, one, hs_emit_ints(b, (int64_t[]){2, 3}, 2))->constant);
    ck_assert(!hs_emit(b, &hs_op_expand, NULL, one, hs_emit_ints(b, (int64_t[]){100, 200}, 2))->constant);
    ck_assert_uint_eq(b->fold_budget, 1 << 20);
    b->defers_folding = false;

    hs_value *folded = hs_emit(b, &hs_op_expand, NULL, one, hs_emit_ints(b, (int64_t[]){200, 100}, 2));

    ck_assert(folded->constant);
    hs_graph_free(finish(folded));
}

START_TEST(a_product_that_would_take_long_is_left_to_run)
{
    start(SHAPE(1), 1 << 30);

    hs_value *one = hs_emit_scalar(b, HS_I64, 1);
    hs_value *square = hs_emit(b, &hs_op_expand, NULL, one, hs_emit_ints(b, (int64_t[]){1100, 1100}, 2));
    hs_graph *graph = finish(hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){0}, square, square));

    ck_assert_int_eq(graph->node_count, 1);
    hs_graph_free(graph);
}

START_TEST(unknown_dims_stay_unknown_and_hold_back_decompositions)
{
    hs_graph *graph =
        finish(hs_emit(b, &hs_op_flatten, &(hs_axis_attrs){1}, start(SHAPE(HS_UNKNOWN, 2, 3), 0)));

    graph->inputs[0]->shape.dims[0] = 1;
    ASSERT_FAILS(hs_graph_verify(graph, &err), HS_INTERNAL, "shorthand");
    graph->inputs[0]->shape.dims[0] = HS_UNKNOWN;
    assert_prints(graph, "%0 = input : FP32[-1,2,3]\n"
                         "%1 = Flatten(%0) axis=1 : FP32[...]\n"
                         "return %1\n");
}

START_TEST(the_first_error_sticks)
{
    hs_value *x = start(SHAPE(2, 3), 0);
    hs_graph *graph;

    x = hs_emit_binary(b, HS_ADD, x, hs_emit_scalar(b, HS_I64, 1));
    hs_builder_output(b, 0, hs_emit_reshape(b, x, &SHAPE(7)));
    ASSERT_FAILS(hs_builder_finish(b, &graph), HS_INVALID, "input 1 is INT64; it must be FP32");
    ck_assert_uint_eq(store.bytes, 0);
}

START_TEST(the_verifier_catches_each_kind_of_damage)
{
    hs_graph *graph = finish(hs_emit_unary(b, HS_EXP, hs_emit_unary(b, HS_RELU, start(SHAPE(2, 3), 0))));
    hs_node *first = graph->nodes[0], *second = graph->nodes[1];
    hs_value *between = first->outputs[0];
    const hs_value intact = *between;

    between->shape.dims[0] = 5;
    ASSERT_FAILS(hs_graph_verify(graph, &err), HS_INTERNAL, "FP32[5,3], but its rules give FP32[2,3]");
    *between = intact;
    between->dtype = HS_F64;
    ASSERT_FAILS(hs_graph_verify(graph, &err), HS_INTERNAL, "is FP64");
    *between = intact;
    between->uses++;
    ASSERT_FAILS(hs_graph_verify(graph, &err), HS_INTERNAL, "2 are recorded");
    *between = intact;
    between->producer = second;
    ASSERT_FAILS(hs_graph_verify(graph, &err), HS_INTERNAL, "not its own");
    *between = intact;
    graph->nodes[0] = second;
    graph->nodes[1] = first;
    ASSERT_FAILS(hs_graph_verify(graph, &err), HS_INTERNAL, "used before it is defined");
    hs_graph_free(graph);
}

static hs_status reverse(const void *layout, const void *from, void *to, hs_error *unused)
{
    const size_t size = *(const size_t *)layout;

    (void)unused;
    for (size_t i = 0; i < size; i++)
        ((char *)to)[i] = ((const char *)from)[size - 1 - i];
    return HS_OK;
}

START_TEST(plain_weights_go_only_when_they_can_come_back)
{
    static const hs_packer exact = {.layout_size = sizeof(size_t), .pack = reverse, .unpack = reverse},
                           lossy = {.layout_size = sizeof(size_t), .pack = reverse, .unpack = NULL};
    const size_t size = 10000;
    const void *first = NULL, *again = NULL;
    void *data;
    hs_constant *constant = hs_constant_create(&store, size, &data);

    memset(data, 0, size);
    *(char *)data = 7;
    ASSERT_OK(hs_constant_pack(constant, &lossy, &size, size, &first, &err));
    ck_assert_uint_eq(store.bytes, 2 * size);
    ck_assert_ptr_null(hs_constant_held_layout(constant, &exact));
    ASSERT_OK(hs_constant_pack(constant, &exact, &size, size, &first, &err));
    ASSERT_OK(hs_constant_pack(constant, &exact, &size, size, &again, &err));
    ck_assert_ptr_eq(first, again);
    ck_assert_uint_eq(store.bytes, 2 * size);
    ASSERT_OK(hs_constant_pin(constant, &again, &err));
    hs_store_trim(&store);
    ck_assert_int_eq(*(const char *)again, 7);
    ck_assert_uint_eq(store.bytes, 3 * size);
    hs_constant_release(constant);
    ck_assert_uint_eq(store.bytes, 0);
}

Suite *hs_graph_suite(void)
{
    return HS_SUITE("graph", duplicates_merge_constants_fold_and_dead_code_goes,
                    nodes_that_differ_in_an_attribute_stay_apart,
                    what_is_over_the_folding_budget_is_left_to_run,
                    deferred_folding_leaves_large_results_and_spends_no_budget,
                    a_product_that_would_take_long_is_left_to_run,
                    unknown_dims_stay_unknown_and_hold_back_decompositions, the_first_error_sticks,
                    the_verifier_catches_each_kind_of_damage, plain_weights_go_only_when_they_can_come_back);
}
