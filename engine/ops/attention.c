#include "engine/ops/attention.h"

#include "engine/ops/axes.h"
#include "engine/ops/matmul.h"
#include "engine/ops/normalize.h"

static hs_status broadcast_batch(hs_shape *batch, const hs_shape *matrices, hs_error *err)
{
    hs_shape leading = *matrices;

    leading.rank -= 2;
    return hs_broadcast(batch, &leading, err);
}

static hs_shape matrices_of(hs_shape batch, int64_t rows, int64_t columns)
{
    batch.dims[batch.rank++] = rows;
    batch.dims[batch.rank++] = columns;
    return batch;
}

hs_status hs_attention_check_bias(const hs_shape *bias, const hs_shape *scores, hs_error *err)
{
    hs_shape both = *scores;

    if (hs_broadcast(&both, bias, err) != HS_OK || !hs_shape_equal(&both, scores))
        return hs_fail(err, HS_INVALID,
                       "the mask or bias has shape %s, which does not fit scores of shape %s",
                       hs_shape_text(bias).text, hs_shape_text(scores).text);
    return HS_OK;
}

static hs_status attention_infer(const hs_call *call, hs_error *err)
{
    const hs_shape *q = &call->in[0].shape, *k = &call->in[1].shape, *v = &call->in[2].shape;
    hs_shape batch = {0};

    if (q->rank < 2 || k->rank < 2 || v->rank < 2 || q->dims[q->rank - 1] != k->dims[k->rank - 1] ||
        k->dims[k->rank - 2] != v->dims[v->rank - 2])
        return hs_fail(err, HS_INVALID, "queries %s, keys %s and values %s do not fit together",
                       hs_shape_text(q).text, hs_shape_text(k).text, hs_shape_text(v).text);
    HS_TRY(broadcast_batch(&batch, q, err));
    HS_TRY(broadcast_batch(&batch, k, err));

    const hs_shape scores = matrices_of(batch, q->dims[q->rank - 2], k->dims[k->rank - 2]);

    HS_TRY(broadcast_batch(&batch, v, err));
    call->out[0].shape = matrices_of(batch, q->dims[q->rank - 2], v->dims[v->rank - 1]);
    return hs_has_input(call, 3) ? hs_attention_check_bias(&call->in[3].shape, &scores, err) : HS_OK;
}

static hs_value *attention_expand(hs_builder *b, const hs_node *node, int output)
{
    const hs_attention_attrs *attrs = node->attrs;
    hs_value *x = hs_emit_list(b, &hs_op_matmul, &(hs_matmul_attrs){.transpose_b = true}, node->inputs, 2);

    (void)output;
    if (attrs->scale != 1)
        x = hs_emit_with_number(b, HS_MUL, x, attrs->scale);
    if (hs_input(node, 3))
        x = hs_emit_binary(b, HS_ADD, x, node->inputs[3]);
    x = hs_emit(b, attrs->guard ? &hs_op_safe_softmax : &hs_op_softmax,
                &((hs_safe_softmax_attrs){-1, attrs->guard}), x);
    return hs_emit(b, &hs_op_matmul, &(hs_matmul_attrs){0}, x, node->inputs[2]);
}

const hs_op hs_op_attention = {
    .name = "Attention",
    .inputs = {.min = 3, .max = 4},
    .dtypes = HS_FLOATS,
    HS_ATTRS(hs_attention_attrs, HS_ATTR(FLOAT, hs_attention_attrs, scale),
             HS_ATTR(INT, hs_attention_attrs, guard)),
    .infer = attention_infer,
    .expand = attention_expand,
};
