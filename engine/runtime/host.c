/* host.c - the accessors through which delegates read the graph and reach the weight store. */
#include <assert.h>
#include <stdarg.h>
#include <string.h>

#include "engine/compile/arena.h"
#include "engine/compile/block_weights.h"
#include "engine/ir/graph.h"
#include "engine/runtime/device.h"
#include "engine/runtime/profile.h"

HS_PRINTF(3, 4) static hs_status report(hs_error *err, hs_status status, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    hs_error_vset(err, status, format, args);
    va_end(args);
    return status;
}

static const char *option(const hs_device_setup *setup, const char *key)
{
    for (int i = 0; i < setup->option_count; i++)
        if (strcmp(setup->options[i].key, key) == 0)
            return setup->options[i].value;
    return NULL;
}

static const char *op(const hs_node *node)
{
    return node->op->name;
}

static const hs_value *input(const hs_node *node, int index)
{
    return hs_input(node, index);
}

static const hs_value *output(const hs_node *node, int index)
{
    return index < node->output_count ? node->outputs[index] : NULL;
}

static const void *field(const hs_node *node, const char *name, hs_attr_kind kind)
{
    const hs_attr *attr = hs_attr_find(node->op, name);

    return attr && attr->kind == kind ? (const char *)node->attrs + attr->offset : NULL;
}

static int64_t int_attr(const hs_node *node, const char *name)
{
    const int64_t *number = field(node, name, HS_ATTR_INT);
    const bool *flag = field(node, name, HS_ATTR_FLAG);

    return number ? *number : flag && *flag;
}

static float float_attr(const hs_node *node, const char *name)
{
    const float *number = field(node, name, HS_ATTR_FLOAT);

    return number ? *number : 0;
}

static int ints_attr(const hs_node *node, const char *name, int64_t out[HS_MAX_RANK])
{
    const hs_ints *ints = field(node, name, HS_ATTR_INTS);

    if (ints)
        memcpy(out, ints->at, sizeof ints->at);
    return ints ? ints->count : 0;
}

static const char *text_attr(const hs_node *node, const char *name)
{
    const int *choice = field(node, name, HS_ATTR_CHOICE);

    return choice ? hs_attr_find(node->op, name)->choice_name(*choice) : NULL;
}

static bool source_strides(const hs_node *node, int64_t *out_offset, int64_t out_strides[HS_MAX_RANK])
{
    hs_tensor operands[8];
    hs_strides strides = {0};

    if (!node->op->source_strides)
        return false;
    assert(node->input_count + node->output_count <= (int)HS_COUNT_OF(operands));

    const hs_call call = hs_node_call(node, operands);

    node->op->source_strides(&call, &strides);
    *out_offset = strides.offset;
    for (int axis = 0; axis < HS_MAX_RANK; axis++)
        out_strides[axis] = strides.at[axis];
    return true;
}

static const hs_shape *shape(const hs_value *value)
{
    return &value->shape;
}

static hs_dtype dtype(const hs_value *value)
{
    return value->dtype;
}

static int id(const hs_value *value)
{
    return value->id;
}

static bool is_constant(const hs_value *value)
{
    return value->constant;
}

static uint64_t constant_id(const hs_value *constant)
{
    return hs_constant_serial(constant->constant);
}

static hs_status read_data(const hs_value *constant, const void **out, hs_error *err)
{
    return hs_constant_read(constant->constant, out, err);
}

static hs_status plain_data(const hs_value *constant, const void **out, hs_error *err)
{
    return hs_constant_pin(constant->constant, out, err);
}

static hs_status packed_data(const hs_value *constant, const hs_packer *packer, const void *layout,
                             size_t bytes, const void **out, hs_error *err)
{
    return hs_constant_pack(constant->constant, packer, layout, bytes, out, err);
}

static const void *held_layout(const hs_value *constant, const hs_packer *packer)
{
    return hs_constant_held_layout(constant->constant, packer);
}

static hs_status read_codes(const hs_value *constant, size_t depth, bool is_depth_last, hs_codes *out,
                            hs_error *err)
{
    hs_value matrix = {.dtype = constant->dtype, .shape.rank = 2, .constant = constant->constant};
    hs_block_matrix found = {0};

    matrix.shape.dims[is_depth_last] = (int64_t)depth;
    matrix.shape.dims[!is_depth_last] = (int64_t)(hs_shape_count(&constant->shape) / HS_MAX(depth, 1));

    const hs_status status =
        constant->dtype == HS_F32 ? hs_read_block_weights(&matrix, is_depth_last, 1, &found, err) : HS_OK;

    if (status != HS_OK || !found.codes)
        hs_block_matrix_free(&found);
    *out = (hs_codes){.depth = found.layout.depth,
                      .columns = found.layout.columns,
                      .group = found.layout.group,
                      .bits = (int)found.layout.bits,
                      .rounded_to = (hs_dtype)found.layout.rounded_to,
                      .codes = found.codes,
                      .scales = found.scales,
                      .zeros = found.zeros};
    return status;
}

static void free_codes(hs_codes *codes)
{
    hs_block_matrix_free(&(hs_block_matrix){
        .layout = {.depth = codes->depth, .columns = codes->columns, .group = codes->group},
        .codes = codes->codes,
        .scales = codes->scales});
    *codes = (hs_codes){0};
}

static void report_memory(hs_device *owner, int64_t change, size_t limit)
{
    owner->health->memory_bytes += change;
    owner->health->memory_limit = limit;
}

static bool is_cancelled(const hs_buffers *buffers)
{
    return buffers->run && buffers->run->cancel && *buffers->run->cancel;
}

static void report_dispatch(const hs_buffers *buffers, const char *name, double ns)
{
    if (buffers->run && buffers->run->profile)
        hs_profile_dispatch(buffers->run->profile, name, ns);
}

const hs_host hs_engine_host = {
    .report = report,
    .option = option,
    .op = op,
    .input = input,
    .output = output,
    .int_attr = int_attr,
    .float_attr = float_attr,
    .ints_attr = ints_attr,
    .text_attr = text_attr,
    .source_strides = source_strides,
    .shape = shape,
    .dtype = dtype,
    .bytes = hs_value_bytes,
    .id = id,
    .is_constant = is_constant,
    .constant_id = constant_id,
    .read_data = read_data,
    .plain_data = plain_data,
    .packed_data = packed_data,
    .held_layout = held_layout,
    .plan_memory = hs_plan_arena,
    .read_codes = read_codes,
    .free_codes = free_codes,
    .take_memory = hs_memory_take,
    .give_memory = hs_memory_give,
    .report_memory = report_memory,
    .report_loss = hs_device_lose,
    .is_cancelled = is_cancelled,
    .report_dispatch = report_dispatch,
};
