/* tensor_ops.c - ONNX's ops that make tensors, reshape them, and move their elements. */
#include "engine/import/onnx/node.h"
#include "engine/import/onnx/schema.h"
#include "engine/import/onnx/strings.h"
#include "engine/import/onnx/tensor.h"
#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/indicator.h"
#include "engine/ops/rearrange.h"
#include "engine/ops/reduce.h"
#include "engine/ops/reshape.h"
#include "engine/ops/strided.h"

static hs_value *tensor_attr(hs_onnx_node *n, const char *name)
{
    const hs_pb attr = hs_onnx_attr(n, name);

    return attr.data ? hs_onnx_tensor(n->b, hs_pb_bytes(attr, ONNX_ATTRIBUTE_TENSOR), n->onnx) : NULL;
}

static hs_value *constant(hs_onnx_node *n)
{
    hs_value *strings = hs_onnx_string_constant(n);

    if (strings)
        return strings;
    if (hs_onnx_attr(n, "value").data)
        return tensor_attr(n, "value");
    if (hs_onnx_attr(n, "sparse_value").data)
        return hs_onnx_sparse_tensor(
            n->b, hs_pb_bytes(hs_onnx_attr(n, "sparse_value"), ONNX_ATTRIBUTE_SPARSE_TENSOR), n->onnx);
    if (hs_onnx_attr(n, "value_float").data)
        return hs_emit_scalar(n->b, HS_F32, hs_onnx_float(n, "value_float", 0));
    if (hs_onnx_attr(n, "value_int").data)
        return hs_emit_tensor(
            n->b, &(hs_tensor){.dtype = HS_I64, .data = &(int64_t){hs_onnx_int(n, "value_int", 0)}});
    if (hs_onnx_attr(n, "value_floats").data)
        return hs_onnx_vector(n->b, HS_F32, hs_onnx_attr(n, "value_floats"), ONNX_ATTRIBUTE_FLOATS);
    if (hs_onnx_attr(n, "value_ints").data)
        return hs_onnx_vector(n->b, HS_I64, hs_onnx_attr(n, "value_ints"), ONNX_ATTRIBUTE_INTS);
    return hs_builder_fail(n->b, HS_INVALID, "its value is missing");
}

static hs_value *constant_of_shape(hs_onnx_node *n)
{
    hs_value *filler = tensor_attr(n, "value");

    filler = filler ? hs_emit_reshape(n->b, filler, &(hs_shape){0}) : hs_emit_scalar(n->b, HS_F32, 0);
    return hs_emit(n->b, &hs_op_expand, NULL, filler, n->in[0]);
}

static hs_value *shape(hs_onnx_node *n)
{
    const hs_shape_attrs attrs = {.start = hs_onnx_int(n, "start", 0),
                                  .end = hs_onnx_int(n, "end", HS_MAX_RANK)};

    return hs_emit(n->b, &hs_op_shape, &attrs, n->in[0]);
}

static hs_value *size(hs_onnx_node *n)
{
    return hs_emit(n->b, &hs_op_reduce_listed, &(hs_reduce_listed_attrs){.kind = HS_REDUCE_PROD}, shape(n));
}

static hs_value *reshape(hs_onnx_node *n)
{
    return hs_emit_list(n->b, &hs_op_reshape, &(hs_reshape_attrs){!hs_onnx_int(n, "allowzero", 0)}, n->in, 2);
}

static hs_value *flatten(hs_onnx_node *n)
{
    return hs_emit(n->b, &hs_op_flatten, &(hs_axis_attrs){hs_onnx_int(n, "axis", 1)}, n->in[0]);
}

static hs_value *squeeze(hs_onnx_node *n)
{
    return hs_emit(n->b, &hs_op_squeeze, NULL, n->in[0], hs_onnx_ints_operand(n, "axes", 1));
}

static hs_value *unsqueeze(hs_onnx_node *n)
{
    return hs_emit(n->b, &hs_op_unsqueeze, NULL, n->in[0], hs_onnx_ints_operand(n, "axes", 1));
}

static hs_value *transpose(hs_onnx_node *n)
{
    return hs_emit(n->b, &hs_op_transpose, &(hs_transpose_attrs){hs_onnx_ints(n, "perm")}, n->in[0]);
}

static hs_value *expand(hs_onnx_node *n)
{
    return hs_emit_list(n->b, &hs_op_expand, NULL, n->in, 2);
}

static hs_value *tile(hs_onnx_node *n)
{
    return hs_emit_list(n->b, &hs_op_tile, NULL, n->in, 2);
}

static hs_value *slice(hs_onnx_node *n)
{
    return hs_emit(n->b, &hs_op_slice, NULL, n->in[0], hs_onnx_ints_operand(n, "starts", 1),
                   hs_onnx_ints_operand(n, "ends", 2), hs_onnx_ints_operand(n, "axes", 3), n->in[4]);
}

static hs_value *split(hs_onnx_node *n)
{
    const hs_node draft = {.op = &hs_op_split,
                           .attrs = &(hs_axis_attrs){hs_onnx_int(n, "axis", 0)},
                           .inputs = (hs_value *[]){n->in[0], hs_onnx_ints_operand(n, "split", 1)},
                           .input_count = 2,
                           .output_count = n->output_count};

    hs_emit_node(n->b, &draft, n->out);
    return n->out[0];
}

enum {
    TO_SPACE,
    TO_DEPTH
};

static hs_value *move_blocks(hs_onnx_node *n)
{
    const hs_depth_to_space_attrs attrs = {
        .block = hs_onnx_required_int(n, "blocksize"),
        .channels_first = hs_onnx_choice(n, "mode", (const char *[]){"DCR", "CRD", NULL})};

    return hs_emit(n->b, n->code == TO_SPACE ? &hs_op_depth_to_space : &hs_op_space_to_depth, &attrs,
                   n->in[0]);
}

static hs_value *reverse_sequence(hs_onnx_node *n)
{
    const hs_axis_attrs time = {hs_onnx_int(n, "time_axis", 0)};

    if ((time.axis != 0 && time.axis != 1) || hs_onnx_int(n, "batch_axis", 1) != 1 - time.axis)
        return hs_builder_fail(n->b, HS_INVALID,
                               "of time_axis and batch_axis, one must be 0 and the other 1");
    return hs_emit_list(n->b, &hs_op_reverse_sequence, &time, n->in, 2);
}

static hs_value *concat(hs_onnx_node *n)
{
    return hs_emit_list(n->b, &hs_op_concat, &(hs_axis_attrs){hs_onnx_required_int(n, "axis")}, n->in,
                        n->input_count);
}

static hs_value *pad(hs_onnx_node *n)
{
    const hs_pad_attrs attrs = {
        hs_onnx_choice(n, "mode", (const char *[]){"constant", "edge", "reflect", "wrap", NULL})};
    hs_value *filler =
        n->opset < 11 ? hs_emit_scalar(n->b, n->in[0]->dtype, hs_onnx_float(n, "value", 0)) : n->in[2];

    return hs_emit(n->b, &hs_op_pad, &attrs, n->in[0], hs_onnx_ints_operand(n, "pads", 1), filler, n->in[3]);
}

static hs_value *center_crop_pad(hs_onnx_node *n)
{
    return hs_emit(n->b, &hs_op_center_crop_pad, NULL, n->in[0], n->in[1],
                   hs_onnx_ints_operand(n, "axes", 2));
}

static hs_value *eye_like(hs_onnx_node *n)
{
    hs_value *eye = hs_emit(n->b, &hs_op_eye_like, &(hs_eye_attrs){hs_onnx_int(n, "k", 0)}, n->in[0]);

    return hs_emit_cast(n->b, eye, hs_onnx_dtype_attr(n, "dtype", n->in[0]->dtype));
}

static hs_value *trilu(hs_onnx_node *n)
{
    return hs_emit_list(n->b, &hs_op_trilu, &(hs_trilu_attrs){hs_onnx_int(n, "upper", 1)}, n->in, 2);
}

static hs_value *range(hs_onnx_node *n)
{
    return hs_emit_list(n->b, &hs_op_range, NULL, n->in, 3);
}

static const hs_onnx_op ops[] = {
    {"CenterCropPad", center_crop_pad, 2, 2, 0},
    {"Concat", concat, 1, HS_VARIADIC, 0},
    {"Constant", constant, 0, 0, 0},
    {"ConstantOfShape", constant_of_shape, 1, 1, 0},
    {"DepthToSpace", move_blocks, 1, 1, TO_SPACE},
    {"Expand", expand, 2, 2, 0},
    {"EyeLike", eye_like, 1, 1, 0},
    {"Flatten", flatten, 1, 1, 0},
    {"Pad", pad, 1, 4, 0},
    {"Range", range, 3, 3, 0},
    {"Reshape", reshape, 2, 2, 0},
    {"ReverseSequence", reverse_sequence, 2, 2, 0},
    {"Shape", shape, 1, 1, 0},
    {"Size", size, 1, 1, 0},
    {"Slice", slice, 1, 5, 0},
    {"SpaceToDepth", move_blocks, 1, 1, TO_DEPTH},
    {"Split", split, 1, 2, 0},
    {"Squeeze", squeeze, 1, 2, 0},
    {"Tile", tile, 2, 2, 0},
    {"Transpose", transpose, 1, 1, 0},
    {"Trilu", trilu, 1, 2, 0},
    {"Unsqueeze", unsqueeze, 1, 2, 0},
    {0},
};

const hs_onnx_family hs_onnx_tensor_ops = {.title = "Shapes and movement", .domain = "", .ops = ops};
