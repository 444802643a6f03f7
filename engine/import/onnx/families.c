/* families.c - every ONNX op that can be imported, by family. */
#include <string.h>

#include "engine/import/onnx/node.h"
#include "engine/import/onnx/schema.h"

extern const hs_onnx_family hs_onnx_activation_ops;
extern const hs_onnx_family hs_onnx_control_ops;
extern const hs_onnx_family hs_onnx_fused_attention_ops;
extern const hs_onnx_family hs_onnx_fused_ops;
extern const hs_onnx_family hs_onnx_index_ops;
extern const hs_onnx_family hs_onnx_loss_ops;
extern const hs_onnx_family hs_onnx_math_ops;
extern const hs_onnx_family hs_onnx_ml_category_ops;
extern const hs_onnx_family hs_onnx_ml_linear_ops;
extern const hs_onnx_family hs_onnx_ml_pipeline_ops;
extern const hs_onnx_family hs_onnx_ml_tree_ops;
extern const hs_onnx_family hs_onnx_network_ops;
extern const hs_onnx_family hs_onnx_norm_ops;
extern const hs_onnx_family hs_onnx_random_ops;
extern const hs_onnx_family hs_onnx_qlinear_ops;
extern const hs_onnx_family hs_onnx_quantized_ops;
extern const hs_onnx_family hs_onnx_reduce_ops;
extern const hs_onnx_family hs_onnx_sequence_ops;
extern const hs_onnx_family hs_onnx_tensor_ops;
extern const hs_onnx_family hs_onnx_text_ops;
extern const hs_onnx_family hs_onnx_image_ops;
extern const hs_onnx_family hs_onnx_transformer_ops;
extern const hs_onnx_family hs_onnx_signal_ops;
extern const hs_onnx_family hs_onnx_recurrent_ops;
extern const hs_onnx_family hs_onnx_window_ops;

/* clang-format off */
const hs_onnx_family *const hs_onnx_families[] = {
    &hs_onnx_tensor_ops,
    &hs_onnx_control_ops,
    &hs_onnx_sequence_ops,
    &hs_onnx_math_ops,
    &hs_onnx_loss_ops,
    &hs_onnx_text_ops,
    &hs_onnx_activation_ops,
    &hs_onnx_reduce_ops,
    &hs_onnx_index_ops,
    &hs_onnx_norm_ops,
    &hs_onnx_random_ops,
    &hs_onnx_network_ops,
    &hs_onnx_window_ops,
    &hs_onnx_recurrent_ops,
    &hs_onnx_signal_ops,
    &hs_onnx_quantized_ops,
    &hs_onnx_image_ops,
    &hs_onnx_ml_tree_ops,
    &hs_onnx_ml_linear_ops,
    &hs_onnx_ml_pipeline_ops,
    &hs_onnx_ml_category_ops,
    &hs_onnx_qlinear_ops,
    &hs_onnx_transformer_ops,
    &hs_onnx_fused_ops,
    &hs_onnx_fused_attention_ops,
    NULL,
};
/* clang-format on */

bool hs_onnx_is_default_domain(hs_pb domain)
{
    return domain.size == 0 || hs_pb_is(domain, "ai.onnx");
}

const hs_onnx_op *hs_onnx_find_op(hs_pb node_proto)
{
    const hs_pb name = hs_pb_bytes(node_proto, ONNX_NODE_OP_TYPE),
                domain = hs_pb_bytes(node_proto, ONNX_NODE_DOMAIN);

    for (const hs_onnx_family *const *family = hs_onnx_families; *family; family++) {
        if (*(*family)->domain ? !hs_pb_is(domain, (*family)->domain) : !hs_onnx_is_default_domain(domain))
            continue;
        for (const hs_onnx_op *op = (*family)->ops; op->name; op++)
            if (hs_pb_is(name, op->name))
                return op;
    }
    return NULL;
}

hs_value *hs_onnx_translate_as(hs_onnx_node *n, const char *name)
{
    for (const hs_onnx_family *const *family = hs_onnx_families; *family; family++) {
        for (const hs_onnx_op *op = (*family)->ops; op->name && !*(*family)->domain; op++) {
            if (strcmp(op->name, name) == 0) {
                n->code = op->code;
                return op->translate(n);
            }
        }
    }
    return hs_builder_fail(n->b, HS_INTERNAL, "there is no op named %s", name);
}
