#include "engine/import/onnx/strings.h"

#include <string.h>

#include "engine/import/onnx/schema.h"
#include "engine/import/onnx/scope.h"
#include "engine/import/onnx/tensor.h"
#include "engine/ops/reshape.h"

typedef struct carrier {
    const char *op;
    unsigned
        inputs; /* a mask of those that may be strings, if all are; the top bit stands for the rest too */
    bool gives_them;
} carrier;

static const carrier carriers[] = {
    {"ArrayFeatureExtractor", 1, true},
    {"Cast", 1, true},
    {"CategoryMapper", 1, false},
    {"Compress", 1, true},
    {"Concat", ~0U, true},
    {"Equal", 3, false},
    {"Expand", 1, true},
    {"Flatten", 1, true},
    {"Gather", 1, true},
    {"GatherElements", 1, true},
    {"GatherND", 1, true},
    {"Identity", 1, true},
    {"LabelEncoder", 1, false},
    {"OneHotEncoder", 1, false},
    {"Reshape", 1, true},
    {"Shape", 1, false},
    {"Size", 1, false},
    {"Slice", 1, true},
    {"Split", 1, true},
    {"Squeeze", 1, true},
    {"Tile", 1, true},
    {"Transpose", 1, true},
    {"Unsqueeze", 1, true},
    {"Where", 6, true},
};

static carrier carrier_of(const hs_onnx_op *op)
{
    for (size_t i = 0; i < HS_COUNT_OF(carriers); i++)
        if (strcmp(carriers[i].op, op->name) == 0)
            return carriers[i];
    return (carrier){0};
}

static void pass_strings(hs_onnx_node *n, const hs_onnx_op *op)
{
    const carrier passage = carrier_of(op);

    for (int i = 0; i < n->input_count; i++) {
        const bool may = passage.inputs & HS_BIT(HS_MIN(i, 31));

        if (n->in_meanings[i].is_text && !may)
            hs_builder_fail(n->b, HS_UNSUPPORTED,
                            "input %d holds strings, which can only be moved, compared and looked up", i);
    }
    for (int i = 0; i < n->input_count; i++)
        if (!n->in_meanings[i].is_text && passage.inputs & HS_BIT(HS_MIN(i, 31)))
            hs_builder_fail(n->b, HS_INVALID, "input %d holds numbers, where another holds strings", i);
    for (int i = 0; i < n->output_count; i++)
        n->out_meanings[i].is_text = passage.gives_them;
}

void hs_onnx_pass_meanings(hs_onnx_node *n, const hs_onnx_op *op)
{
    bool has_strings = false;

    if (strcmp(op->name, "Identity") == 0) {
        n->out_meanings[0] = n->in_meanings[0];
        return;
    }
    for (int i = 0; i < n->input_count; i++) {
        has_strings |= n->in_meanings[i].is_text;
        if (n->in_meanings[i].is_map)
            hs_builder_fail(n->b, HS_UNSUPPORTED,
                            "input %d comes from a ZipMap, which is supported only last", i);
    }
    if (has_strings)
        pass_strings(n, op);
    if (strcmp(op->name, "Cast") != 0)
        return;
    n->out_meanings[0].classes = n->in_meanings[0].classes;
    if (has_strings != (hs_onnx_int(n, "to", 0) == ONNX_STRING_TYPE))
        hs_builder_fail(n->b, HS_UNSUPPORTED, "a cast between strings and numbers is not supported");
}

hs_value *hs_onnx_string_constant(hs_onnx_node *n)
{
    hs_strings *table = n->scope->model->strings;
    const hs_pb tensor = hs_pb_bytes(hs_onnx_attr(n, "value"), ONNX_ATTRIBUTE_TENSOR),
                one = hs_onnx_attr(n, "value_string"), several = hs_onnx_attr(n, "value_strings");
    hs_value *value = NULL;

    if (hs_onnx_holds_strings(tensor))
        value = hs_onnx_string_tensor(n->b, tensor, table);
    else if (one.data)
        value = hs_emit_reshape(n->b, hs_onnx_string_vector(n->b, one, ONNX_ATTRIBUTE_STRING, table),
                                &(hs_shape){0});
    else if (several.data)
        value = hs_onnx_string_vector(n->b, several, ONNX_ATTRIBUTE_STRINGS, table);
    n->out_meanings[0].is_text = value;
    return value;
}
