/* blob.c - reads the blobs of ExecuTorch's Vulkan back end into the graph around them.
 *
 * Export narrows INT64 to INT32, and may narrow FP32 to FP16. Both are widened again here, so that an index
 * that is too large is refused and does not wrap. Dims are logical, and only upper bounds. */
#include <inttypes.h>

#include "engine/import/pte/blobs.h"
#include "engine/import/pte/lifter.h"
#include "engine/import/pte/survey.h"
#include "engine/import/pte/vulkan/ops.h"
#include "engine/ops/axes.h"
#include "engine/ops/elementwise.h"
#include "engine/ops/reshape.h"

/* Slots, by table */

enum {
    GRAPH_CHAIN = 1,
    GRAPH_VALUES,
    GRAPH_INPUTS,
    GRAPH_OUTPUTS,
    GRAPH_CONSTANTS
};

enum {
    CALL_NAME = 1,
    CALL_ARGS
};

enum {
    VALUE_TAG,
    VALUE_TABLE,
    PAYLOAD = 0 /* the one field of a number, a string or a list */
};

enum {
    TENSOR_TYPE,
    TENSOR_DIMS,
    TENSOR_CONSTANT
};

enum {
    BYTES_OFFSET,
    BYTES_SIZE,
    BYTES_KEY
};

/* A value's tags */
enum {
    NONE = 1,
    INT,
    DOUBLE,
    BOOL,
    TENSOR,
    INT_LIST,
    DOUBLE_LIST,
    BOOL_LIST,
    VALUE_LIST,
    STRING,
    SYM_INT
};

typedef struct cell {
    hs_value *value; /* NULL until it is written or, for a constant, until it is first read */
    bool is_input, is_buffer;
    int arg; /* of the delegate's call, for an input */
} cell;

typedef struct blob {
    hs_pte_call *call; /* the delegate's */
    hs_pte_extent constants;
    hs_fb graph;
    hs_fb_vector values;
    cell *cells;
    bool has_new_buffers; /* this lifting of the chain has found some */
} blob;

/* Values */

static uint64_t tag_at(const blob *vk, int64_t index)
{
    return hs_fb_uint(hs_fb_table_at(vk->values, (size_t)index), VALUE_TAG, 1);
}

static hs_fb table_at(const blob *vk, int64_t index)
{
    return hs_fb_table(hs_fb_table_at(vk->values, (size_t)index), VALUE_TABLE);
}

static hs_dtype stored_dtype(hs_fb tensor)
{
    static const hs_dtype dtypes[] = {HS_BOOL, HS_U8, HS_I8, HS_I32, HS_F16, HS_F32, HS_F64, HS_I64};
    const uint64_t type = hs_fb_uint(tensor, TENSOR_TYPE, 1);

    return type < HS_COUNT_OF(dtypes) ? dtypes[type] : HS_NO_DTYPE;
}

static hs_status declare_tensor(hs_fb table, hs_pte_tensor *out, hs_error *err)
{
    const hs_fb_vector dims = hs_fb_numbers(table, TENSOR_DIMS, sizeof(uint32_t));
    const hs_dtype stored = stored_dtype(table);
    size_t bytes;

    if (!stored)
        return hs_fail(err, HS_UNSUPPORTED, "its data type %" PRIu64 " is not supported",
                       hs_fb_uint(table, TENSOR_TYPE, 1));
    HS_TRY(hs_check_rank((int64_t)dims.count, err));
    out->dtype = stored == HS_I32 ? HS_I64 : stored == HS_F16 ? HS_F32 : stored;
    out->rank = out->sizes.rank = (int)dims.count;
    out->dim_order = hs_first_axes(out->rank);
    for (size_t axis = 0; axis < dims.count; axis++)
        out->sizes.dims[axis] = (int64_t)hs_fb_uint_at(dims, axis);
    return hs_shape_bytes(&out->sizes, out->dtype, &bytes, err);
}

/* Such a list has tensors and Nones, or else ints of which some are computed. */
static hs_pte_operand describe_value_list(const blob *vk, hs_fb table)
{
    const hs_fb_vector items = hs_fb_numbers(table, PAYLOAD, sizeof(int32_t));
    const uint64_t first = tag_at(vk, hs_fb_int_at(items, 0));
    const bool has_ints = items.count > 0 && (first == INT || first == SYM_INT);

    return (hs_pte_operand){.kind = has_ints ? HS_PTE_INT_LIST : HS_PTE_TENSOR_LIST, .items = items};
}

static hs_pte_operand describe_at(const blob *vk, int64_t index)
{
    hs_builder *b = vk->call->b;
    const hs_fb table = table_at(vk, index);
    hs_pte_operand tensor = {.kind = HS_PTE_TENSOR};

    switch (b->failed ? 0 : tag_at(vk, index)) {
    case NONE:
        return (hs_pte_operand){.kind = HS_PTE_NONE};
    case INT:
    case SYM_INT:
        return (hs_pte_operand){.kind = HS_PTE_INT};
    case DOUBLE:
        return (hs_pte_operand){.kind = HS_PTE_DOUBLE};
    case BOOL:
        return (hs_pte_operand){.kind = HS_PTE_BOOL};
    case STRING:
        return (hs_pte_operand){.kind = HS_PTE_STRING, .text = hs_fb_string(table, PAYLOAD)};
    case INT_LIST:
        return (hs_pte_operand){
            .kind = HS_PTE_INT_LIST, .items = hs_fb_numbers(table, PAYLOAD, 8), .has_literals = true};
    case DOUBLE_LIST:
        return (hs_pte_operand){.kind = HS_PTE_DOUBLE_LIST, .items = hs_fb_numbers(table, PAYLOAD, 8)};
    case BOOL_LIST:
        return (hs_pte_operand){.kind = HS_PTE_BOOL_LIST, .items = hs_fb_numbers(table, PAYLOAD, 1)};
    case VALUE_LIST:
        return describe_value_list(vk, table);
    case TENSOR:
        if (hs_builder_check(b, declare_tensor(table, &tensor.tensor, b->err)))
            return tensor;
        hs_error_prefix(b->err, "value %" PRId64, index);
        return (hs_pte_operand){0};
    default:
        hs_builder_fail(b, HS_INVALID, "value %" PRId64 " is missing, or of an unknown kind", index);
        return (hs_pte_operand){0};
    }
}

static int64_t constant_of(const blob *vk, int64_t index)
{
    return tag_at(vk, index) == TENSOR ? hs_fb_int(table_at(vk, index), TENSOR_CONSTANT, 4) : -1;
}

static hs_value *read_constant(const blob *vk, int64_t index, const hs_pte_tensor *tensor)
{
    hs_builder *b = vk->call->b;
    const int64_t id = constant_of(vk, index);
    const hs_fb entry = hs_fb_table_at(hs_fb_tables(vk->graph, GRAPH_CONSTANTS), (size_t)id);
    const hs_fb_text key = hs_fb_string(entry, BYTES_KEY);
    hs_pte_extent extent = vk->constants;

    if (!hs_fb_is_present(entry))
        return hs_builder_fail(b, HS_INVALID, "there is no constant %" PRId64, id);
    if (key.size > 0)
        hs_pte_named_data(vk->call, key, &extent);
    else if (hs_shape_count(&tensor->sizes) > 0)
        hs_builder_check(b, hs_pte_part(&vk->constants, hs_fb_uint(entry, BYTES_OFFSET, 8),
                                        hs_fb_uint(entry, BYTES_SIZE, 8), &extent, b->err));
    return hs_emit_cast(b, hs_pte_constant(b, &extent, stored_dtype(table_at(vk, index)), &tensor->sizes),
                        tensor->dtype);
}

/* What a cell starts with, when its first value is given. */
static hs_value *first_value(const blob *vk, cell *own, hs_value *value)
{
    const hs_buffer_start start = {value->dtype, &value->shape, value, &own->value};

    return own->is_buffer && value->constant ? hs_pte_blob_state(vk->call->lifter, NULL, start) : value;
}

static hs_value *load_at(const blob *vk, int64_t index)
{
    hs_builder *b = vk->call->b;
    const hs_pte_operand found = describe_at(vk, index);

    if (b->failed)
        return &b->placeholder;

    cell *own = &vk->cells[index];

    if (own->value)
        return own->value;
    if (hs_pte_is_number(found.kind) && tag_at(vk, index) != SYM_INT)
        return hs_pte_emit_literal(b, &(hs_pte_declared){.kind = found.kind, .table = table_at(vk, index)});
    if (constant_of(vk, index) < 0)
        return hs_builder_fail(b, HS_INVALID, "it reads value %" PRId64 ", which nothing has written", index);
    own->value = first_value(vk, own, read_constant(vk, index, &found.tensor));
    return own->value;
}

static bool is_within(const hs_shape *shape, const hs_shape *bounds)
{
    bool fits = shape->rank == bounds->rank;

    for (int axis = 0; fits && axis < shape->rank; axis++)
        fits = shape->dims[axis] <= bounds->dims[axis];
    return fits;
}

/* As the blob declares it. */
static hs_value *conform(const blob *vk, int64_t index, hs_value *value)
{
    hs_builder *b = vk->call->b;
    const hs_pte_operand declared = describe_at(vk, index);

    if (hs_pte_is_number(declared.kind))
        return hs_emit_cast(b, hs_emit_reshape(b, value, &(hs_shape){0}), HS_I64);
    if (declared.kind != HS_PTE_TENSOR)
        return hs_builder_fail(b, HS_INVALID, "it writes to value %" PRId64 ", which is %s", index,
                               hs_pte_kind_name(declared.kind));
    if (hs_shape_is_known(&value->shape) && !is_within(&value->shape, &declared.tensor.sizes))
        return hs_builder_fail(b, HS_INVALID, "value %" PRId64 " comes out as %s, but the blob declares %s",
                               index, hs_shape_text(&value->shape).text,
                               hs_shape_text(&declared.tensor.sizes).text);
    return hs_emit_cast(b, value, declared.tensor.dtype);
}

/* A buffer looks like a constant, or like a copy of one, until it is overwritten. */
static void store(blob *vk, int64_t index, hs_value *value)
{
    value = conform(vk, index, value);
    if (vk->call->b->failed)
        return;

    cell *own = &vk->cells[index];

    if (own->is_input)
        hs_pte_write_output(vk->call, own->arg, value);
    else if (!own->value && constant_of(vk, index) < 0)
        value = first_value(vk, own, value);
    else if (!own->is_buffer && own->value && own->value->constant)
        own->is_buffer = vk->has_new_buffers = true;
    own->value = value;
}

/* Calls */

static hs_pte_operand describe(hs_pte_call *c, int64_t index)
{
    return describe_at(c->scope_context, index);
}

static hs_value *load(hs_pte_call *c, int64_t index)
{
    return load_at(c->scope_context, index);
}

static void note_size(hs_pte_call *c, int axis)
{
    hs_pte_note_varying(c->lifter, hs_pte_tensor_arg(c, 0).value, axis);
}

static const hs_pte_scope scope = {.describe = describe, .load = load, .note_size = note_size};

static void lift_call(blob *vk, const hs_pte_op *op, hs_fb_vector args, hs_zone *zone)
{
    hs_pte_call c = {.b = vk->call->b,
                     .zone = zone,
                     .arg_count = (int)args.count,
                     .lifter = vk->call->lifter,
                     .scope = &scope,
                     .scope_context = vk,
                     .args = args};
    const hs_fb_vector results = hs_pte_find_results(&c);

    if (!hs_pte_declare_results(&c, results))
        return;
    hs_pte_translate(&c, op);
    for (size_t i = 0; i < results.count; i++)
        if (c.out[i])
            store(vk, hs_fb_int_at(results, i), c.out[i]);
    for (size_t i = 0; i < args.count; i++)
        if (c.written[i])
            store(vk, hs_fb_int_at(args, i), c.written[i]);
}

static void lift_chain(blob *vk)
{
    const hs_fb_vector chain = hs_fb_tables(vk->graph, GRAPH_CHAIN);
    hs_builder *b = vk->call->b;

    for (size_t i = 0; i < chain.count && !b->failed; i++) {
        const hs_fb call = hs_fb_table_at(chain, i);
        const hs_fb_text name = hs_fb_string(call, CALL_NAME);
        const hs_pte_op *op = hs_vk_find_op(name);
        hs_zone zone = {0};

        if (op)
            lift_call(vk, op, hs_fb_numbers(call, CALL_ARGS, sizeof(int32_t)), &zone);
        else
            hs_builder_fail(b, HS_UNSUPPORTED, "it is not supported");
        hs_zone_free(&zone);
        if (b->failed)
            hs_error_prefix(b->err, "call %zu (%.*s)", i, HS_FB_TEXT(name));
    }
}

/* What is lifted before the buffers are known is swept away later. */
static void lift_with_buffers(blob *vk)
{
    const cell *before = hs_zone_copy(vk->call->zone, vk->cells, vk->values.count * sizeof *vk->cells);

    if (!before) {
        hs_builder_out_of_memory(vk->call->b);
        return;
    }
    lift_chain(vk);
    if (!vk->has_new_buffers)
        return;
    for (size_t i = 0; i < vk->values.count; i++)
        vk->cells[i].value = before[i].value;
    lift_chain(vk);
    hs_buffers_leave_blob(&vk->call->lifter->buffers);
}

/* The whole blob */

/* A SymInt may be given as a number, or as a tensor of one element. */
static void read_input(blob *vk, int arg, int64_t index)
{
    hs_pte_call *c = vk->call;
    const bool is_tensor = hs_pte_arg_kind(c, arg) == HS_PTE_TENSOR;
    hs_value *value = conform(vk, index, is_tensor ? hs_pte_tensor_arg(c, arg).value : hs_pte_scalar(c, arg));

    if (c->b->failed)
        hs_error_prefix(c->b->err, "input %d", arg);
    else
        vk->cells[index] = (cell){.value = value, .is_input = true, .arg = arg};
}

static void lift(blob *vk)
{
    hs_pte_call *c = vk->call;
    const hs_fb_vector inputs = hs_fb_numbers(vk->graph, GRAPH_INPUTS, sizeof(uint32_t));
    const hs_fb_vector outputs = hs_fb_numbers(vk->graph, GRAPH_OUTPUTS, sizeof(uint32_t));

    if (inputs.count + outputs.count != (size_t)c->arg_count)
        hs_builder_fail(
            c->b, HS_INVALID,
            "the blob has %zu input(s) and %zu output(s), but its call has %d arguments. If the model "
            "has a mutable buffer, export it with the option alias_buffer_mutations",
            inputs.count, outputs.count, c->arg_count);
    vk->values = hs_fb_tables(vk->graph, GRAPH_VALUES);
    vk->cells = hs_zone_new(c->zone, cell, vk->values.count);
    if (!vk->cells) {
        hs_builder_out_of_memory(c->b);
        return;
    }
    for (size_t i = 0; i < inputs.count && !c->b->failed; i++)
        read_input(vk, (int)i, hs_fb_int_at(inputs, i));
    lift_with_buffers(vk);
    for (size_t i = 0; i < outputs.count && !c->b->failed; i++)
        hs_pte_write_output(c, (int)(inputs.count + i), load_at(vk, hs_fb_int_at(outputs, i)));
}

static hs_status read_graph(const hs_pte_extent *whole, hs_zone *zone, hs_fb_buffer *out,
                            hs_pte_extent *out_constants, hs_error *err)
{
    hs_pte_extent flatbuffer;

    HS_TRY(hs_pte_split_blob(whole, "VH00", &flatbuffer, out_constants, err));
    HS_TRY(hs_pte_read(&flatbuffer, zone, out, err));
    return hs_fb_has_identifier(out, "VK00")
               ? HS_OK
               : hs_fail(err, HS_UNSUPPORTED, "the blob's graph is not marked VK00");
}

static void translate(hs_pte_call *c, const hs_pte_extent *whole)
{
    blob vk = {.call = c};
    hs_fb_buffer buffer = {0};

    if (!hs_builder_check(c->b, read_graph(whole, c->zone, &buffer, &vk.constants, c->b->err)))
        return;
    vk.graph = hs_fb_root(&buffer);
    lift(&vk);
    hs_pte_blame_damage(c->b, &buffer);
}

static void survey(hs_pte_survey *s, const hs_pte_extent *whole)
{
    hs_fb_buffer buffer = {0};
    hs_pte_extent constants;
    hs_error damage;

    if (read_graph(whole, &s->zone, &buffer, &constants, &damage) != HS_OK)
        return;

    const hs_fb_vector chain = hs_fb_tables(hs_fb_root(&buffer), GRAPH_CHAIN);

    for (size_t i = 0; i < chain.count; i++) {
        const hs_fb_text name = hs_fb_string(hs_fb_table_at(chain, i), CALL_NAME);

        if (!buffer.is_damaged && !hs_vk_find_op(name))
            hs_pte_survey_note(s, "%.*s", HS_FB_TEXT(name));
    }
}

const hs_pte_backend hs_pte_vulkan = {.id = "VulkanBackend",
                                      .title = "Vulkan",
                                      .translate = translate,
                                      .survey = survey,
                                      .list_ops = hs_vk_list_ops};
