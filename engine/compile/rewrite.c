#include "engine/compile/rewrite.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "engine/ops/elementwise.h"
#include "engine/ops/magnitudes.h"

typedef struct rewriter {
    hs_builder b;
    const hs_pass *pass;
    hs_value **new_of;   /* by old id */
    hs_value **operands; /* room for any node's inputs and outputs */
} rewriter;

static void map(rewriter *r, const hs_value *old, hs_value *made)
{
    r->new_of[old->id] = made;
    made->uses += old->uses;
}

static hs_value *mapped(rewriter *r, const hs_value *old)
{
    if (old && !r->new_of[old->id])
        map(r, old, hs_emit_constant(&r->b, old->dtype, &old->shape, old->constant));
    return old ? r->new_of[old->id] : NULL;
}

static hs_value *apply_rule(rewriter *r, const hs_value *value)
{
    const hs_node *node = value->producer;

    for (int i = 0; r->pass->output_rule && i < node->output_count; i++)
        if (node->outputs[i] == value)
            return r->pass->output_rule(&r->b, node, i);
    return r->pass->rule && node->output_count == 1 ? r->pass->rule(&r->b, node) : NULL;
}

static hs_value *improve(rewriter *r, hs_value *value)
{
    const int most_rounds = 4;

    for (int round = 0; round < most_rounds && value->producer && !r->b.failed; round++) {
        hs_value *better = apply_rule(r, value);

        if (!better || better == value)
            break;
        value = better;
    }
    return value;
}

static void rewrite_node(rewriter *r, const hs_node *old, bool is_decomposed)
{
    const hs_op *const *kept = r->b.graph->kept;
    hs_value **outputs = r->operands + old->input_count;
    hs_node draft = *old;

    for (int i = 0; i < old->input_count; i++)
        r->operands[i] = mapped(r, old->inputs[i]);
    draft.inputs = r->operands;
    r->b.name = old->name;
    r->b.graph->kept = is_decomposed ? NULL : kept;
    hs_emit_node(&r->b, &draft, outputs);
    r->b.graph->kept = kept;
    for (int i = 0; i < old->output_count; i++)
        map(r, old->outputs[i], improve(r, outputs[i]));
    if (r->b.failed)
        hs_node_blame(old, r->b.err);
}

static void rewrite_graph(rewriter *r, const hs_graph *from)
{
    const hs_input_shapes *input_shapes = r->pass->input_shapes;

    if (!r->b.failed)
        r->b.graph->kept = r->pass->kept ? r->pass->kept : from->kept;
    for (int i = 0; i < from->input_count; i++) {
        const hs_value *input = from->inputs[i];
        const hs_tensor given = {.dtype = input->dtype,
                                 .shape = input_shapes ? input_shapes->shapes[i] : input->shape,
                                 .data = input_shapes && input_shapes->shape_tensors
                                             ? (void *)input_shapes->shape_tensors[i]
                                             : NULL};
        hs_value *declared = hs_builder_input(&r->b, i, given.dtype, &given.shape);

        map(r, input, given.data ? hs_emit_tensor(&r->b, &given) : declared);
    }
    for (int i = 0; i < from->node_count && !r->b.failed; i++)
        rewrite_node(r, from->nodes[i], r->pass->decomposed && r->pass->decomposed[i]);
    for (int i = 0; i < from->output_count && !r->b.failed; i++)
        hs_builder_output(&r->b, i, mapped(r, from->outputs[i]));
}

hs_status hs_rewrite(const hs_graph *from, const hs_pass *pass, size_t *fold_budget, hs_graph **out,
                     hs_error *err)
{
    size_t widest = 1;

    for (int i = 0; i < from->node_count; i++)
        widest = HS_MAX(widest, (size_t)from->nodes[i]->input_count + (size_t)from->nodes[i]->output_count);

    rewriter r = {.pass = pass, .new_of = calloc((size_t)from->value_count + widest, sizeof(hs_value *))};
    hs_graph *graph;

    if (!r.new_of)
        return hs_out_of_memory(err);
    r.operands = r.new_of + from->value_count;
    hs_builder_start(&r.b, from->store, from->input_count, from->output_count, *fold_budget, err);
    rewrite_graph(&r, from);
    free(r.new_of);
    *fold_budget = r.b.fold_budget;
    HS_TRY(hs_builder_finish(&r.b, &graph));
    if (hs_graph_verify(graph, err) != HS_OK) {
        hs_graph_free(graph);
        return hs_error_prefix(err, "after the %s pass", pass->name);
    }
    *out = graph;
    return HS_OK;
}

bool hs_value_number(const hs_value *value, double *out)
{
    if (!value->constant || hs_shape_count(&value->shape) != 1)
        return false;
    *out = hs_load_real(value->dtype, hs_constant_peek(value->constant), 0);
    return true;
}

hs_value *hs_beside_number(const hs_node *node, double *out_number)
{
    for (int i = 0; node && i < 2; i++)
        if (hs_value_number(node->inputs[i], out_number))
            return node->inputs[1 - i];
    return NULL;
}

hs_value *hs_less_number_factor(const hs_value *value, double *out_factor)
{
    const hs_node *quotient = hs_made_by(value, &hs_binary_ops[HS_DIV]);
    double number = 1;
    hs_value *x = hs_beside_number(hs_made_by(value, &hs_binary_ops[HS_MUL]), &number);

    if (quotient && hs_value_number(quotient->inputs[1], &number) && isnormal((float)(1 / number)))
        x = quotient->inputs[0];
    *out_factor = !x ? 1 : quotient ? 1 / number : number;
    return x;
}

hs_value *hs_merge_biases(hs_builder *b, hs_value *first, hs_value *second)
{
    if (!hs_is_modest(b, second) || (first && !hs_is_modest(b, first)))
        return NULL;
    if (!first)
        return second;

    hs_value *sum = hs_emit_binary(b, HS_ADD, first, second);

    /* Where they cancel, what the first has rounded away is all that they do. */
    return hs_largest_magnitude(b, first) <= 64 * hs_largest_magnitude(b, sum) ? sum : NULL;
}

hs_value *hs_emit_changed(hs_builder *b, const hs_node *node, const void *attrs, int index, hs_value *input)
{
    hs_value *inputs[16];
    const int count = HS_MAX(node->input_count, index + 1);

    assert(count <= (int)HS_COUNT_OF(inputs));
    for (int i = 0; i < count; i++)
        inputs[i] = i == index ? input : hs_input(node, i);
    b->name = node->name;
    return hs_emit_list(b, node->op, attrs, inputs, count);
}
