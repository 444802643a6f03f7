#include "engine/compile/narrow.h"

#include <inttypes.h>
#include <stdlib.h>

#include "engine/ops/blend.h"
#include "engine/ops/elementwise.h"

/* Shapes and bounds are read when compiling, and are often INT64_MAX. Blend's table and Within are defined on
 * INT64 alone. */
static bool stays_wide(const hs_node *node, int input)
{
    return hs_is_shape_tensor(node->op, input) || (node->op == &hs_op_blend && input == 1) ||
           node->op->dtypes == HS_BIT(HS_I64);
}

static bool is_wide(const hs_value *value)
{
    return value && value->dtype == HS_I64;
}

static bool has_wide_data(const hs_node *node)
{
    for (int i = 0; i < node->input_count; i++)
        if (is_wide(node->inputs[i]) && !stays_wide(node, i))
            return true;
    for (int i = 0; i < node->output_count; i++)
        if (is_wide(node->outputs[i]))
            return true;
    return false;
}

static hs_status check_constant(const hs_value *value, hs_error *why_not)
{
    const void *data;

    HS_TRY(hs_constant_read(value->constant, &data, why_not));
    for (const int64_t *at = data, *end = at + hs_shape_count(&value->shape); at < end; at++)
        if (*at < INT32_MIN || *at > INT32_MAX)
            return hs_fail(why_not, HS_UNSUPPORTED, "the constant %" PRId64 " does not fit INT32", *at);
    return HS_OK;
}

hs_status hs_check_narrowable(const hs_node *node, hs_error *why_not)
{
    if (node->op == &hs_op_bit_cast && has_wide_data(node))
        return hs_fail(why_not, HS_UNSUPPORTED, "it needs all the bits of INT64");
    for (int i = 0; i < node->input_count; i++)
        if (is_wide(node->inputs[i]) && node->inputs[i]->constant && !stays_wide(node, i))
            HS_TRY(check_constant(node->inputs[i], why_not));
    return HS_OK;
}

/* What stands for an old value. Either is made from the other when it is first needed. */
typedef struct forms {
    hs_value *same, *narrow;
} forms;

/* Nodes are added as they are, and not through a builder, which might merge two of the region's outputs. */
typedef struct narrower {
    hs_graph *graph;
    forms *of; /* by old id */
    hs_error *err;
} narrower;

static hs_value *add_constant(narrower *n, hs_dtype dtype, const hs_shape *shape, hs_constant *constant)
{
    hs_value *value = hs_graph_add_value(n->graph, dtype, shape);

    if (value)
        value->constant = hs_constant_retain(constant);
    return value;
}

static hs_value *add_narrow_constant(narrower *n, const hs_value *old)
{
    const size_t count = hs_shape_count(&old->shape);
    const void *wide;
    void *narrow;

    if (hs_constant_read(old->constant, &wide, n->err) != HS_OK)
        return NULL;

    hs_constant *constant = hs_constant_create(n->graph->store, count * sizeof(int32_t), &narrow);

    if (!constant)
        return NULL;
    for (size_t i = 0; i < count; i++)
        ((int32_t *)narrow)[i] = (int32_t)((const int64_t *)wide)[i];

    hs_value *value = add_constant(n, HS_I32, &old->shape, constant);

    hs_constant_release(constant);
    return value;
}

static hs_value *add_cast(narrower *n, hs_value *x, hs_dtype to)
{
    const hs_node draft = {.op = &hs_op_cast,
                           .attrs = &(hs_cast_attrs){.to = to},
                           .name = "",
                           .input_count = 1,
                           .output_count = 1,
                           .inputs = &x};
    const hs_node *cast =
        hs_graph_add_node(n->graph, &draft, &(hs_tensor){.dtype = to, .shape = x->shape, .data = NULL});

    return cast ? cast->outputs[0] : NULL;
}

/* These two give NULL if there is no memory. */
static hs_value *same_form(narrower *n, const hs_value *old)
{
    forms *of = &n->of[old->id];

    if (!of->same)
        of->same = old->constant ? add_constant(n, old->dtype, &old->shape, old->constant)
                                 : add_cast(n, of->narrow, HS_I64);
    return of->same;
}

static hs_value *narrow_form(narrower *n, const hs_value *old)
{
    forms *of = &n->of[old->id];

    if (!of->narrow)
        of->narrow = old->constant ? add_narrow_constant(n, old) : add_cast(n, of->same, HS_I32);
    return of->narrow;
}

/* `inputs` and `tensors` have room for the node's. */
static hs_status add_node(narrower *n, const hs_node *old, hs_value **inputs, hs_tensor *tensors)
{
    static const hs_cast_attrs to_narrow = {.to = HS_I32};
    hs_node draft = *old;

    for (int i = 0; i < old->input_count; i++) {
        const hs_value *input = old->inputs[i];

        if (!input)
            continue;
        inputs[i] = is_wide(input) && !stays_wide(old, i) ? narrow_form(n, input) : same_form(n, input);
        if (!inputs[i])
            return hs_out_of_memory(n->err);
    }
    draft.inputs = inputs;
    if (old->op == &hs_op_cast && is_wide(old->outputs[0]))
        draft.attrs = &to_narrow;

    const hs_call call = hs_node_call(&draft, tensors);

    HS_TRY(hs_check_types(&call, n->err));

    const hs_node *node = hs_graph_add_node(n->graph, &draft, call.out);

    for (int i = 0; node && i < old->output_count; i++) {
        hs_value *result = node->outputs[i];

        n->of[old->outputs[i]->id] =
            result->dtype == old->outputs[i]->dtype ? (forms){.same = result} : (forms){.narrow = result};
    }
    return node ? HS_OK : hs_out_of_memory(n->err);
}

static hs_status narrow_node(narrower *n, const hs_node *old)
{
    const size_t count = (size_t)old->input_count + (size_t)old->output_count;
    hs_value **inputs = calloc(count, sizeof *inputs);
    hs_tensor *tensors = calloc(count, sizeof *tensors);
    const hs_status status = inputs && tensors ? add_node(n, old, inputs, tensors) : hs_out_of_memory(n->err);

    free(inputs);
    free(tensors);
    return status;
}

static hs_status narrow_all(narrower *n, const hs_region *region)
{
    hs_graph *graph = n->graph;

    for (int i = 0; i < region->input_count; i++) {
        const hs_value *old = region->inputs[i];

        graph->inputs[i] = n->of[old->id].same = hs_graph_add_value(graph, old->dtype, &old->shape);
        if (!graph->inputs[i])
            return hs_out_of_memory(n->err);
    }
    for (int i = 0; i < region->node_count; i++)
        HS_TRY(narrow_node(n, region->nodes[i]));
    for (int i = 0; i < region->output_count; i++) {
        graph->outputs[i] = same_form(n, region->outputs[i]);
        if (!graph->outputs[i])
            return hs_out_of_memory(n->err);
    }
    hs_graph_sweep(graph);
    if (getenv("HOTSHAPE_TRACE")) {
        fputs("# a region after the narrow pass\n", stderr);
        hs_graph_print(graph, stderr);
    }
    return hs_graph_verify(graph, n->err) == HS_OK ? HS_OK : hs_error_prefix(n->err, "after the narrow pass");
}

hs_status hs_narrow_region(const hs_graph *whole, hs_region *region, hs_graph **out, hs_error *err)
{
    bool is_needed = false;

    *out = NULL;
    for (int i = 0; i < region->node_count; i++)
        is_needed |= has_wide_data(region->nodes[i]);
    if (!is_needed)
        return HS_OK;

    hs_graph *graph = hs_graph_create(whole->store, region->input_count, region->output_count);
    narrower n = {.graph = graph, .of = calloc((size_t)whole->value_count, sizeof *n.of), .err = err};

    if (graph)
        graph->kept = whole->kept;

    const hs_status status = graph && n.of ? narrow_all(&n, region) : hs_out_of_memory(err);

    free(n.of);
    if (status != HS_OK) {
        hs_graph_free(graph);
        return status;
    }
    region->nodes = (const hs_node *const *)graph->nodes;
    region->node_count = graph->node_count;
    region->inputs = (const hs_value *const *)graph->inputs;
    region->outputs = (const hs_value *const *)graph->outputs;
    region->id_limit = graph->value_count;
    *out = graph;
    return HS_OK;
}
