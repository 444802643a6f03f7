/* families.c - every op of an ML Program that can be imported, by family. */
#include "engine/import/pte/coreml/operation.h"

extern const hs_mil_family hs_mil_control_ops;
extern const hs_mil_family hs_mil_math_ops;
extern const hs_mil_family hs_mil_tensor_ops;
extern const hs_mil_family hs_mil_network_ops;
extern const hs_mil_family hs_mil_index_ops;
extern const hs_mil_family hs_mil_quantized_ops;
extern const hs_mil_family hs_mil_image_ops;
extern const hs_mil_family hs_mil_recurrent_ops;

static const hs_mil_family *const families[] = {
    &hs_mil_control_ops, &hs_mil_math_ops,      &hs_mil_tensor_ops, &hs_mil_network_ops,
    &hs_mil_index_ops,   &hs_mil_quantized_ops, &hs_mil_image_ops,  &hs_mil_recurrent_ops,
};

const hs_mil_op *hs_mil_find_op(hs_pb type)
{
    for (size_t i = 0; i < HS_COUNT_OF(families); i++)
        for (const hs_mil_op *op = families[i]->ops; op->name; op++)
            if (hs_pb_is(type, op->name))
                return op;
    return NULL;
}

void hs_mil_list_ops(hs_pte_op_visitor *visit, void *context)
{
    for (size_t i = 0; i < HS_COUNT_OF(families); i++)
        for (const hs_mil_op *op = families[i]->ops; op->name; op++)
            visit(context, op->name, families[i]->title, op->limits);
}
