#include "tests/unit/engine/support.h"

#include <math.h>
#include <stdlib.h>

#include "engine/base/hash.h"
#include "engine/compile/rewrite.h"
#include "engine/ops/axes.h"
#include "engine/ops/gather.h"
#include "engine/ops/matmul.h"
#include "engine/ops/nonzero.h"
#include "engine/ops/normalize.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"
#include "engine/ops/window.h"

Suite *hs_suite_of(const char *name, const TTest *const *tests)
{
    Suite *suite = suite_create(name);
    TCase *all = tcase_create(name);

    for (; *tests; tests++)
        tcase_add_test(all, *tests);
    suite_add_tcase(suite, all);
    return suite;
}

static _Thread_local uint64_t drawn;

static uint64_t random_word(void)
{
    return hs_hash_word(hs_hash_word(++drawn, 1), 2);
}

size_t hs_random_below(size_t limit)
{
    return random_word() % limit;
}

void hs_fill_randomly(const hs_tensor *tensor)
{
    for (size_t i = 0, count = hs_shape_count(&tensor->shape); i < count; i++) {
        if (hs_dtype_is_float(tensor->dtype))
            hs_store_real(tensor->dtype, tensor->data, i, (double)hs_random_below(1 << 20) / (1 << 18) - 2);
        else /* small ones too, or no two would ever be equal */
            hs_store_int(tensor->dtype, tensor->data, i,
                         hs_random_below(2) ? (int64_t)hs_random_below(3) - 1 : (int64_t)random_word());
    }
}

hs_value *hs_random_weights(hs_builder *b, hs_shape shape)
{
    const hs_tensor weights = {
        .dtype = HS_F32, .shape = shape, .data = calloc(hs_shape_count(&shape), sizeof(float))};

    hs_fill_randomly(&weights);
    for (size_t i = 0; i < hs_shape_count(&shape); i++)
        ((float *)weights.data)[i] /= 8;

    hs_value *value = hs_emit_tensor(b, &weights);

    free(weights.data);
    return value;
}

void hs_assert_close(const hs_tensor *actual, const hs_tensor *expected, double tolerance, const char *what)
{
    const hs_dtype dtype = expected->dtype;
    const size_t count = hs_shape_count(&expected->shape);
    double largest = 0;

    if (actual->dtype != dtype || !hs_shape_equal(&actual->shape, &expected->shape))
        ck_abort_msg("%s: shape %s, expected %s", what, hs_shape_text(&actual->shape).text,
                     hs_shape_text(&expected->shape).text);
    for (size_t i = 0; i < count; i++)
        if (isfinite(hs_load_real(dtype, expected->data, i)))
            largest = fmax(largest, fabs(hs_load_real(dtype, expected->data, i)));
    for (size_t i = 0; i < count; i++) {
        const double got = hs_load_real(dtype, actual->data, i),
                     wanted = hs_load_real(dtype, expected->data, i);
        const bool agrees =
            hs_dtype_is_float(dtype)
                ? got == wanted || (isnan(got) && isnan(wanted)) || fabs(got - wanted) <= tolerance * largest
                : hs_load_int(dtype, actual->data, i) == hs_load_int(dtype, expected->data, i);

        if (!agrees)
            ck_abort_msg("%s: element %zu of %s%s is %.9g, expected %.9g", what, i, hs_dtype_name(dtype),
                         hs_shape_text(&expected->shape).text, got, wanted);
    }
}

hs_model_options hs_test_options(int threads)
{
    return (hs_model_options){
        .threads = threads, .max_cached_variants = 64, .max_cached_bytes = 1 << 30, .max_run_bytes = 1 << 30};
}

static hs_status build_graph(const hs_test_model *recipe, const hs_shape *input, hs_store *store,
                             hs_graph **out, hs_error *err)
{
    hs_value *outputs[HS_MOST_TEST_OUTPUTS];
    hs_builder b;

    drawn = 0;
    hs_builder_start(&b, store, 1, recipe->output_count, 1 << 20, err);
    recipe->build(&b, hs_builder_input(&b, 0, HS_F32, input), outputs);
    for (int i = 0; i < recipe->output_count; i++)
        hs_builder_output(&b, i, outputs[i]);
    return hs_builder_finish(&b, out);
}

static _Thread_local hs_subgraph **subgraphs; /* of the model that is being made */

static hs_status import_recipe(const void *source, hs_zone *names, hs_store *store, hs_imported *out,
                               hs_error *err)
{
    const hs_test_model *recipe = source;
    hs_shape unknown = recipe->input;

    for (int axis = 0; axis < unknown.rank; axis++)
        unknown.dims[axis] = HS_UNKNOWN;
    out->inputs = hs_zone_copy(names, &(hs_port){.name = "x", .dtype = HS_F32, .shape = recipe->input},
                               sizeof(hs_port));
    out->outputs = hs_zone_new(names, hs_port, (size_t)recipe->output_count);
    subgraphs = &out->subgraphs;
    return out->inputs && out->outputs ? build_graph(recipe, &unknown, store, &out->graph, err)
                                       : hs_out_of_memory(err);
}

hs_status hs_try_model(const hs_test_model *recipe, const hs_model_options *options, hs_model **out,
                       hs_error *err)
{
    return hs_model_create(import_recipe, recipe, options, out, err);
}

hs_model *hs_make_model(const hs_test_model *recipe, const hs_model_options *options)
{
    hs_model *model = NULL;
    hs_error err;

    ASSERT_OK(hs_try_model(recipe, options, &model, &err));
    return model;
}

static hs_value *padded_conv(hs_builder *b, hs_value *x, int64_t groups, hs_shape weights)
{
    const hs_window_attrs attrs = {.groups = groups, .auto_pad = HS_SAME_EXTRA_AFTER};

    return hs_emit(b, &hs_op_conv_channels_first, &attrs, x, hs_random_weights(b, weights));
}

static void build_mixed(hs_builder *b, hs_value *x, hs_value **outputs)
{
    const hs_window_attrs halve = {.size = {2, {2, 2}}, .strides = {2, {2, 2}}};
    const hs_reduce_listed_attrs mean = {.kind = HS_REDUCE_MEAN, .default_from = 1};
    hs_value *stem = hs_emit_unary(b, HS_RELU, padded_conv(b, x, 1, SHAPE(48, 8, 3, 3)));

    x = hs_emit_binary(b, HS_ADD, padded_conv(b, stem, 48, SHAPE(48, 1, 3, 3)), stem);
    x = hs_emit(b, &hs_op_max_pool_channels_first, &halve, x);
    x = hs_emit(b, &hs_op_reshape, &(hs_reshape_attrs){true}, x, hs_emit_ints(b, (int64_t[]){0, 48, -1}, 3));
    x = hs_emit(b, &hs_op_layer_norm, &((hs_norm_attrs){-1, 1e-5f}), x);

    hs_value *queries =
        hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){0}, x, hs_random_weights(b, SHAPE(144, 144)));
    hs_value *scores = hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){.transpose_b = true}, queries, x);

    scores = hs_emit(b, &hs_op_softmax, &(hs_axis_attrs){-1}, hs_emit_with_number(b, HS_DIV, scores, 12));
    x = hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){0}, scores, x);
    outputs[0] = hs_emit(b, &hs_op_gather, &(hs_axis_attrs){1}, x, hs_emit_ints(b, (int64_t[]){5, -1, 0}, 3));
    outputs[1] = hs_emit(b, &hs_op_reduce_listed, &mean, hs_emit_unary(b, HS_ABS, x));
}

const hs_test_model hs_mixed_model = {
    .input = {4, {HS_UNKNOWN, 8, 24, 24}}, .output_count = 2, .build = build_mixed};

static void build_late(hs_builder *b, hs_value *x, hs_value **outputs)
{
    hs_value *found = hs_emit(b, &hs_op_nonzero, NULL, hs_emit_with_number(b, HS_GREATER_OR_EQUAL, x, 0));
    hs_value *kept = hs_emit(b, &hs_op_gather, &(hs_axis_attrs){0}, x, found), *condition, *chosen;
    hs_nested_builder loop, branches[2];
    hs_value *trip =
        hs_loop_open(&loop, b, hs_emit_scalar(b, HS_I64, 5), hs_emit_scalar(b, HS_BOOL, true), &condition);
    hs_value *carried = hs_nested_builder_input(&loop, kept);

    for (int i = 0; i < 2; i++) {
        hs_nested_builder_open(&branches[i], &loop.b);
        hs_nested_builder_output(&branches[i],
                                 hs_emit_unary(&branches[i].b, i ? HS_NEG : HS_TANH,
                                               hs_nested_builder_capture(&branches[i], carried)));
    }
    hs_if_close(branches, subgraphs, hs_emit_with_number(&loop.b, HS_LESS, trip, 2), 1, &chosen);
    hs_nested_builder_output(&loop, condition);
    hs_nested_builder_output(&loop, chosen);
    hs_nested_builder_output(&loop, carried);
    hs_loop_close(&loop, subgraphs, 1, &(hs_shape){0}, 1, outputs);
}

const hs_test_model hs_late_model = {.input = {1, {HS_UNKNOWN}}, .output_count = 2, .build = build_late};

enum {
    LATE_OUTPUT_ROOM = 1 << 16
};

static void *place_output(void *context, int output, size_t bytes)
{
    const hs_test_run *test_run = context;

    return hs_shape_is_known(&test_run->variant->info.outputs[output].shape) || bytes <= LATE_OUTPUT_ROOM
               ? test_run->buffers[output]
               : NULL;
}

hs_status hs_test_list(hs_model *model, hs_shape shape, hs_error *err)
{
    hs_variant *variant;

    HS_TRY(hs_model_compile(model, &shape, "listed", HS_LISTED, NULL, &variant, err));
    hs_variant_release(variant);
    return HS_OK;
}

void hs_test_run_start(hs_test_run *test_run, hs_model *model, hs_shape shape)
{
    hs_error err;

    *test_run = (hs_test_run){.input = {.dtype = HS_F32,
                                        .shape = shape,
                                        .data = malloc(hs_shape_count(&shape) * sizeof(float) + 1)},
                              .args = {.inputs = &test_run->input,
                                       .outputs = test_run->outputs,
                                       .place_output = place_output,
                                       .context = test_run}};
    drawn = hs_shape_count(&shape);
    hs_fill_randomly(&test_run->input);
    ASSERT_OK(hs_model_compile(model, &shape, "test", HS_CACHED, NULL, &test_run->variant, &err));
    ASSERT_OK(hs_workspace_create(&test_run->workspace, &err));
    for (int i = 0; i < model->signature.output_count; i++) {
        const hs_tensor *output = &test_run->variant->info.outputs[i];

        test_run->buffers[i] =
            malloc(hs_shape_is_known(&output->shape) ? hs_tensor_bytes(output) + 1 : LATE_OUTPUT_ROOM);
    }
}

void hs_test_run_execute(hs_test_run *test_run)
{
    hs_error err;

    ASSERT_OK(hs_run(test_run->workspace, test_run->variant, &test_run->args, &err));
}

void hs_test_run_end(hs_test_run *test_run)
{
    for (int i = 0; i < HS_MOST_TEST_OUTPUTS; i++)
        free(test_run->buffers[i]);
    free(test_run->input.data);
    hs_workspace_free(test_run->workspace);
    hs_variant_release(test_run->variant);
}

static void interpret(const hs_graph *graph, void **data, hs_zone *zone)
{
    hs_error err;

    for (int i = 0; i < graph->value_count; i++) {
        const hs_value *value = graph->values[i];

        if (value->constant)
            ASSERT_OK(hs_constant_read(value->constant, (const void **)&data[i], &err));
        else if (value->producer)
            data[i] = hs_zone_array(zone, hs_value_bytes(value), 1);
    }
    for (int i = 0; i < graph->node_count; i++) {
        const hs_node *node = graph->nodes[i];
        hs_tensor *tensors = hs_zone_new(zone, hs_tensor, (size_t)node->input_count + 1);
        const hs_call call = hs_node_call(node, tensors);

        for (int k = 0; k < node->input_count; k++)
            tensors[k].data = node->inputs[k] ? data[node->inputs[k]->id] : NULL;
        call.out->data = data[node->outputs[0]->id];
        ASSERT_OK(node->op->run(&call, &err));
    }
}

void hs_test_run_check(const hs_test_run *test_run, const hs_test_model *recipe)
{
    hs_store store = {0};
    hs_zone zone = {0};
    hs_graph *graph = NULL;
    hs_error err;

    ASSERT_OK(build_graph(recipe, &test_run->input.shape, &store, &graph, &err));

    void **data = hs_zone_new(&zone, void *, (size_t)graph->value_count);

    data[graph->inputs[0]->id] = test_run->input.data;
    interpret(graph, data, &zone);
    for (int i = 0; i < graph->output_count; i++) {
        const hs_value *output = graph->outputs[i];

        hs_assert_close(
            &test_run->outputs[i],
            &(hs_tensor){.dtype = output->dtype, .shape = output->shape, .data = data[output->id]}, 1e-5,
            "output");
    }
    hs_zone_free(&zone);
    hs_graph_free(graph);
}

const char *hs_placement_text(const hs_variant *variant)
{
    static char text[1024];
    size_t at = 0;

    text[0] = '\0';
    for (const hs_node_info *node = variant->info.nodes;
         node < variant->info.nodes + variant->info.node_count; node++) {
        const bool on_engine = strcmp(node->delegate, "engine") == 0;

        if (node->step >= 0 && at < sizeof text)
            at += (size_t)snprintf(text + at, sizeof text - at, "%s%s%s%s%s%s", at ? " " : "", node->op,
                                   node->fused ? "+" : "", node->fused ? node->fused : "",
                                   on_engine ? "" : "@", on_engine ? "" : node->delegate);
    }
    return text;
}
