#include "engine/import/onnx/node.h"

#include <string.h>

#include "engine/import/onnx/schema.h"
#include "engine/import/onnx/tensor.h"

bool hs_onnx_is_default_domain(hs_pb domain)
{
    return domain.size == 0 || hs_pb_is(domain, "ai.onnx");
}

const hs_onnx_op *hs_onnx_find_op(hs_pb node_proto)
{
    static const hs_onnx_op *const families[] = {hs_onnx_tensor_ops, hs_onnx_math_ops, hs_onnx_network_ops};
    const hs_pb name = hs_pb_bytes(node_proto, ONNX_NODE_OP_TYPE);

    if (!hs_onnx_is_default_domain(hs_pb_bytes(node_proto, ONNX_NODE_DOMAIN)))
        return NULL;
    for (size_t i = 0; i < HS_COUNT_OF(families); i++)
        for (const hs_onnx_op *op = families[i]; op->name; op++)
            if (hs_pb_is(name, op->name))
                return op;
    return NULL;
}

hs_pb hs_onnx_attr(const hs_onnx_node *n, const char *name)
{
    hs_pb rest = n->proto;

    for (hs_pb attr; hs_pb_next_bytes(&rest, ONNX_NODE_ATTRIBUTE, &attr);)
        if (hs_pb_is(hs_pb_bytes(attr, ONNX_ATTRIBUTE_NAME), name))
            return attr;
    return (hs_pb){.document = rest.document};
}

int64_t hs_onnx_int(const hs_onnx_node *n, const char *name, int64_t otherwise)
{
    const hs_pb attr = hs_onnx_attr(n, name);

    return attr.data ? (int64_t)hs_pb_number(attr, ONNX_ATTRIBUTE_INT, 0) : otherwise;
}

int64_t hs_onnx_required_int(hs_onnx_node *n, const char *name)
{
    if (!hs_onnx_attr(n, name).data)
        hs_builder_fail(n->b, HS_INVALID, "attribute \"%s\" is missing", name);
    return hs_onnx_int(n, name, 0);
}

float hs_onnx_float(const hs_onnx_node *n, const char *name, float otherwise)
{
    const hs_pb attr = hs_onnx_attr(n, name);
    const uint32_t bits = (uint32_t)hs_pb_number(attr, ONNX_ATTRIBUTE_FLOAT, 0);

    if (attr.data)
        memcpy(&otherwise, &bits, sizeof bits);
    return otherwise;
}

hs_ints hs_onnx_ints(hs_onnx_node *n, const char *name)
{
    hs_pb_numbers numbers = {hs_onnx_attr(n, name), ONNX_ATTRIBUTE_INTS, .wire = HS_PB_VARINT};
    hs_ints ints = {0};

    for (uint64_t number; hs_pb_next_number(&numbers, &number); ints.at[ints.count++] = (int64_t)number) {
        if (ints.count == HS_MAX_RANK) {
            hs_builder_fail(n->b, HS_UNSUPPORTED, "attribute \"%s\" has more than %d entries", name,
                            HS_MAX_RANK);
            break;
        }
    }
    return ints;
}

int hs_onnx_choice(hs_onnx_node *n, const char *name, const char *const *choices)
{
    const hs_pb text = hs_pb_bytes(hs_onnx_attr(n, name), ONNX_ATTRIBUTE_STRING);

    for (int i = 0; choices[i]; i++)
        if (text.size == 0 || hs_pb_is(text, choices[i]))
            return i;
    hs_builder_fail(n->b, HS_UNSUPPORTED, "attribute \"%s\" has the unknown value \"%.*s\"", name,
                    HS_PB_TEXT(text));
    return 0;
}

hs_value *hs_onnx_ints_operand(hs_onnx_node *n, const char *name, int input)
{
    const hs_pb attr = hs_onnx_attr(n, name);

    return attr.data ? hs_onnx_vector(n->b, HS_I64, attr, ONNX_ATTRIBUTE_INTS) : n->in[input];
}
