/* sequence_ops.c - ONNX's sequences, and those optionals of which the graph itself shows whether they are
 * empty. */
#include "engine/import/onnx/node.h"
#include "engine/ops/sequence.h"

/* Checks that only the first input is a sequence. */
static hs_sequence given(hs_onnx_node *n)
{
    for (int i = 0; i < n->input_count; i++)
        if ((n->in_tables[i] != NULL) != (i == 0))
            hs_builder_fail(n->b, HS_INVALID, "input %d must be a %s", i, i == 0 ? "sequence" : "tensor");
    return (hs_sequence){.elements = n->in[0], .table = n->in_tables[0] ? n->in_tables[0] : n->in[0]};
}

static hs_value *give(hs_onnx_node *n, hs_sequence result)
{
    n->out_tables[0] = result.table;
    return result.elements;
}

static hs_value *identity(hs_onnx_node *n)
{
    return give(n, (hs_sequence){.elements = n->in[0], .table = n->in_tables[0]});
}

static hs_value *has_element(hs_onnx_node *n)
{
    return hs_emit_scalar(n->b, HS_BOOL, n->in[0] != NULL);
}

static hs_value *empty(hs_onnx_node *n)
{
    return give(n, hs_sequence_empty(n->b, hs_onnx_dtype_attr(n, "dtype", HS_F32)));
}

static hs_value *construct(hs_onnx_node *n)
{
    return give(n, hs_sequence_of(n->b, n->in, n->input_count));
}

static hs_value *length(hs_onnx_node *n)
{
    return hs_sequence_length(n->b, given(n));
}

static hs_value *at(hs_onnx_node *n)
{
    return hs_sequence_at(n->b, given(n), n->in[1]);
}

static hs_value *insert(hs_onnx_node *n)
{
    return give(n, hs_sequence_insert(n->b, given(n), n->in[1], n->in[2]));
}

static hs_value *erase(hs_onnx_node *n)
{
    return give(n, hs_sequence_erase(n->b, given(n), n->in[1]));
}

static hs_value *split(hs_onnx_node *n)
{
    const hs_sequence_attrs attrs = {.axis = hs_onnx_int(n, "axis", 0),
                                     .drops_axis = !hs_onnx_int(n, "keepdims", 1)};

    return give(n, (hs_sequence){.elements = hs_emit_list(n->b, &hs_op_split_elements, &attrs, n->in, 2),
                                 .table = hs_emit_list(n->b, &hs_op_split_table, &attrs, n->in, 2)});
}

static hs_value *concatenate(hs_onnx_node *n)
{
    const hs_sequence_attrs attrs = {.axis = hs_onnx_required_int(n, "axis"),
                                     .drops_axis = hs_onnx_int(n, "new_axis", 0)};
    const hs_sequence sequence = given(n);

    return hs_emit(n->b, &hs_op_concat_sequence, &attrs, sequence.elements, sequence.table);
}

static const hs_onnx_op ops[] = {
    {"ConcatFromSequence", concatenate, 1, 1, .takes_sequences = true},
    {"Identity", identity, 1, 1, .takes_sequences = true},
    {"Optional", identity, 0, 1, .limits = "An empty one cannot pass into or out of a body",
     .takes_sequences = true},
    {"OptionalGetElement", identity, 1, 1, .takes_sequences = true},
    {"OptionalHasElement", has_element, 0, 1, .takes_sequences = true},
    {"SequenceAt", at, 2, 2, .takes_sequences = true},
    {"SequenceConstruct", construct, 1, HS_VARIADIC, 0},
    {"SequenceEmpty", empty, 0, 0, 0},
    {"SequenceErase", erase, 1, 2, .takes_sequences = true},
    {"SequenceInsert", insert, 2, 3, .takes_sequences = true},
    {"SequenceLength", length, 1, 1, .takes_sequences = true},
    {"SplitToSequence", split, 1, 2, .limits = "At most 65,536 pieces"},
    {0},
};

const hs_onnx_family hs_onnx_sequence_ops = {.title = "Sequences and optionals", .domain = "", .ops = ops};
