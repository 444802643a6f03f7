#include "engine/import/pte/tosa/block.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/import/pte/lifter.h"

/* Slots, by table */

enum {
    BLOCK_TENSORS = 2,
    BLOCK_INPUTS,
    BLOCK_OUTPUTS,
    BLOCK_SHAPES
};

enum {
    NAME, /* of a shape too */
    TENSOR_DIMS,
    TENSOR_TYPE,
    TENSOR_DATA,
    TENSOR_IS_VARIABLE,
    TENSOR_IS_UNRANKED
};

enum {
    SHAPE_RANK = 1,
    SHAPE_DATA
};

enum {
    OPERATOR_ATTRS_TAG = 1,
    OPERATOR_ATTRS,
    OPERATOR_INPUTS,
    OPERATOR_OUTPUTS
};

enum {
    LONGEST_NAME = 1024
};

typedef struct hs_tosa_entry {
    hs_fb_text name;
    hs_fb table;
    bool is_shape;
    hs_value *value; /* NULL until it is written or, for a constant or a variable, until it is first read */
} entry;

bool hs_tosa_spend(hs_tosa_blob *blob, hs_builder *b, size_t work)
{
    if (work > blob->work_left)
        hs_builder_fail(b, HS_UNSUPPORTED, "its graph unfolds to far more than the blob's size");
    else
        blob->work_left -= work;
    return !b->failed;
}

/* Names */

static int by_name(const void *a, const void *b)
{
    const hs_fb_text first = ((const entry *)a)->name, second = ((const entry *)b)->name;

    return first.size != second.size ? (first.size > second.size) - (first.size < second.size)
                                     : memcmp(first.data, second.data, first.size);
}

void hs_tosa_open(hs_tosa_block *block, hs_tosa_blob *blob, hs_builder *b, hs_fb region, int depth)
{
    const hs_fb table = hs_fb_table_at(hs_fb_tables(region, HS_TOSA_REGION_BLOCKS), 0);
    const hs_fb_vector tensors = hs_fb_tables(table, BLOCK_TENSORS),
                       shapes = hs_fb_tables(table, BLOCK_SHAPES);
    const size_t count = tensors.count + shapes.count;

    *block = (hs_tosa_block){.blob = blob,
                             .b = b,
                             .depth = depth,
                             .table = table,
                             .inputs = hs_fb_tables(table, BLOCK_INPUTS),
                             .outputs = hs_fb_tables(table, BLOCK_OUTPUTS)};
    if (!hs_fb_is_present(table))
        hs_builder_fail(b, HS_INVALID, "a region is missing, or has no block");
    if (!hs_tosa_spend(blob, b, 1 + count))
        return;
    block->entries = hs_zone_new(&block->zone, entry, count);
    if (!block->entries) {
        hs_builder_out_of_memory(b);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        entry *each = &block->entries[i];

        each->is_shape = i >= tensors.count;
        each->table = each->is_shape ? hs_fb_table_at(shapes, i - tensors.count) : hs_fb_table_at(tensors, i);
        each->name = hs_fb_string(each->table, NAME);
        if (each->name.size > LONGEST_NAME) {
            hs_builder_fail(b, HS_UNSUPPORTED, "a name is longer than %d bytes", LONGEST_NAME);
            return;
        }
    }
    block->entry_count = count;
    qsort(block->entries, count, sizeof *block->entries, by_name);
}

/* NULL if the builder has failed. */
static entry *find(hs_tosa_block *block, hs_fb_text name)
{
    if (block->b->failed)
        return NULL;

    entry *found =
        bsearch(&(entry){.name = name}, block->entries, block->entry_count, sizeof *found, by_name);

    if (!found)
        hs_builder_fail(block->b, HS_INVALID, "there is no tensor \"%.*s\"", HS_FB_TEXT(name));
    return found;
}

/* Declarations */

static hs_status declare_type(uint64_t type, hs_tosa_tensor *out, hs_error *err)
{
    static const struct {
        hs_dtype held, stored;
    } types[] = {
        [HS_TOSA_BOOL] = {HS_BOOL, HS_BOOL}, [HS_TOSA_INT4] = {HS_I8},
        [HS_TOSA_INT8] = {HS_I8, HS_I8},     [HS_TOSA_INT16] = {HS_I16, HS_I16},
        [HS_TOSA_INT32] = {HS_I32, HS_I32},  [HS_TOSA_INT48] = {HS_I64},
        [HS_TOSA_FP32] = {HS_F32, HS_F32},   [HS_TOSA_FP16] = {HS_F32, HS_F16},
        [HS_TOSA_BF16] = {HS_F32, HS_BF16},  [HS_TOSA_SHAPE] = {HS_I64, HS_I64},
        [HS_TOSA_INT64] = {HS_I64, HS_I64},
    };

    if (type >= HS_COUNT_OF(types) || !types[type].held)
        return hs_fail(err, HS_UNSUPPORTED, "its data type %" PRIu64 " is not supported%s", type,
                       type > HS_TOSA_SHAPE && type < HS_TOSA_INT64 ? ": it is a float of 8 bits or fewer"
                                                                    : "");
    out->type = (hs_tosa_type)type;
    out->dtype = types[type].held;
    out->stored = types[type].stored;
    return HS_OK;
}

static hs_status declare(const entry *own, hs_tosa_tensor *out, hs_error *err)
{
    if (own->is_shape) {
        out->shape = (hs_shape){1, {(int64_t)hs_fb_uint(own->table, SHAPE_RANK, sizeof(uint32_t))}};
        return declare_type(HS_TOSA_SHAPE, out, err);
    }

    const hs_fb_vector dims = hs_fb_numbers(own->table, TENSOR_DIMS, sizeof(int32_t));
    hs_shape least = {0};
    size_t bytes;

    if (hs_fb_uint(own->table, TENSOR_IS_UNRANKED, 1))
        return hs_fail(err, HS_UNSUPPORTED, "it has no rank");
    HS_TRY(declare_type(hs_fb_uint(own->table, TENSOR_TYPE, sizeof(uint32_t)), out, err));
    HS_TRY(hs_check_rank((int64_t)dims.count, err));
    out->shape.rank = least.rank = (int)dims.count;
    for (size_t axis = 0; axis < dims.count; axis++) {
        out->shape.dims[axis] = hs_fb_int_at(dims, axis);
        least.dims[axis] = out->shape.dims[axis] == HS_UNKNOWN ? 1 : out->shape.dims[axis];
    }
    return hs_shape_bytes(&least, out->dtype, &bytes, err);
}

static hs_tosa_tensor declaration_of(hs_builder *b, const entry *own)
{
    hs_tosa_tensor declared = {0};

    if (own && hs_builder_check(b, declare(own, &declared, b->err)))
        return declared;
    if (own)
        hs_error_prefix(b->err, "tensor \"%.*s\"", HS_FB_TEXT(own->name));
    return (hs_tosa_tensor){.type = HS_TOSA_FP32, .dtype = HS_F32, .stored = HS_F32};
}

hs_tosa_tensor hs_tosa_declaration(hs_tosa_block *block, hs_fb_text name)
{
    return declaration_of(block->b, find(block, name));
}

/* Values */

/* INT4 and INT48 are bit streams, lowest bit first. */
static hs_value *unpack(hs_tosa_block *block, hs_fb_vector data, const hs_tosa_tensor *declared)
{
    const size_t count = hs_shape_count(&declared->shape), bits = declared->type == HS_TOSA_INT4 ? 4 : 48;
    const uint64_t sign = UINT64_C(1) << (bits - 1);
    hs_tensor plain = {.dtype = declared->dtype, .shape = declared->shape};

    if (count > data.count * 8 / bits)
        return hs_builder_fail(block->b, HS_INVALID, "%zu bytes are too few for it", data.count);
    if (!hs_tosa_spend(block->blob, block->b, count))
        return &block->b->placeholder;
    plain.data = hs_zone_new(&block->zone, uint8_t, hs_tensor_bytes(&plain));
    if (!plain.data)
        return hs_builder_out_of_memory(block->b);
    for (size_t i = 0; i < count; i++) {
        uint64_t word = 0;

        for (size_t byte = 0; 8 * byte < bits; byte++)
            word |= hs_fb_uint_at(data, i * bits / 8 + byte) << 8 * byte;
        word = word >> i * bits % 8 & (2 * sign - 1);
        hs_store_int(plain.dtype, plain.data, i, (int64_t)((word ^ sign) - sign));
    }
    block->b->fold_budget += 4 * hs_tensor_bytes(&plain);
    return hs_emit_tensor(block->b, &plain);
}

static hs_value *read_data(hs_tosa_block *block, hs_fb_vector data, const hs_tosa_tensor *declared)
{
    const hs_pte_extent extent = hs_pte_vector_extent(&block->blob->whole, data);

    if (!declared->stored)
        return unpack(block, data, declared);
    return hs_emit_cast(block->b, hs_pte_constant(block->b, &extent, declared->stored, &declared->shape),
                        declared->dtype);
}

/* A tensor that nothing has written is a constant, or a variable as the call finds it. */
static hs_value *first_value(hs_tosa_block *block, const entry *own, const hs_tosa_tensor *declared)
{
    const hs_fb_vector data = hs_fb_numbers(own->table, own->is_shape ? SHAPE_DATA : TENSOR_DATA, 1);
    const bool is_variable = !own->is_shape && hs_fb_uint(own->table, TENSOR_IS_VARIABLE, 1);
    const bool has_data =
        hs_shape_is_known(&declared->shape) && (data.count > 0 || hs_shape_count(&declared->shape) == 0);
    hs_value *value = has_data ? read_data(block, data, declared) : NULL;

    if (!is_variable)
        return value ? value
                     : hs_builder_fail(block->b, HS_INVALID, "it is read, but nothing has written it");

    hs_pte_lifter *l = block->blob->call->lifter;
    /* The blob's own bytes do not last. */
    const char *name = hs_zone_printf(&l->program->zone, "%.*s", HS_FB_TEXT(own->name));

    return name ? hs_pte_blob_state(l, name,
                                    (hs_buffer_start){declared->dtype, &declared->shape, value, &own->value})
                : hs_builder_out_of_memory(block->b);
}

/* NULL if the builder has failed. */
static entry *find_declared(hs_tosa_block *block, hs_fb_text name, hs_tosa_tensor *out)
{
    entry *own = find(block, name);

    *out = declaration_of(block->b, own);
    if (own && block->depth > 0 && !own->is_shape && hs_fb_uint(own->table, TENSOR_IS_VARIABLE, 1))
        hs_builder_fail(block->b, HS_UNSUPPORTED, "the variable \"%.*s\" is in a branch or a loop",
                        HS_FB_TEXT(name));
    return block->b->failed ? NULL : own;
}

hs_value *hs_tosa_load(hs_tosa_block *block, hs_fb_text name)
{
    hs_tosa_tensor declared;
    entry *own = find_declared(block, name, &declared);

    if (own && !own->value) {
        own->value = first_value(block, own, &declared);
        if (block->b->failed)
            hs_error_prefix(block->b->err, "tensor \"%.*s\"", HS_FB_TEXT(name));
    }
    return own ? own->value : &block->b->placeholder;
}

static bool fits(const hs_shape *shape, const hs_shape *declared)
{
    bool is_same = shape->rank == declared->rank;

    for (int axis = 0; is_same && axis < shape->rank; axis++)
        is_same = declared->dims[axis] == HS_UNKNOWN || shape->dims[axis] == declared->dims[axis];
    return is_same;
}

void hs_tosa_store(hs_tosa_block *block, hs_fb_text name, hs_value *value)
{
    hs_tosa_tensor declared;
    entry *own = find_declared(block, name, &declared);

    if (!own)
        return;
    if (hs_shape_is_known(&value->shape) && !fits(&value->shape, &declared.shape))
        hs_builder_fail(block->b, HS_INVALID, "tensor \"%.*s\" comes out as %s, but the blob declares %s",
                        HS_FB_TEXT(name), hs_shape_text(&value->shape).text,
                        hs_shape_text(&declared.shape).text);
    own->value = hs_emit_cast(block->b, value, declared.dtype);
}

/* Operators */

static void lift_operator(hs_tosa_block *block, const hs_tosa_op *op, hs_fb table, hs_zone *zone)
{
    const hs_fb_vector inputs = hs_fb_tables(table, OPERATOR_INPUTS),
                       outputs = hs_fb_tables(table, OPERATOR_OUTPUTS);
    const size_t count = inputs.count + outputs.count;
    hs_builder *b = block->b;

    if (outputs.count == 0 || count > HS_VARIADIC ||
        (op->input_count == HS_TOSA_ANY_COUNT ? inputs.count == 0 : inputs.count != (size_t)op->input_count))
        hs_builder_fail(b, HS_INVALID, "it cannot have %zu input(s) and %zu output(s)", inputs.count,
                        outputs.count);
    /* An op with no inputs only marks a tensor that has data, or is a variable. */
    if (!hs_tosa_spend(block->blob, b, count) || op->input_count == 0)
        return;

    hs_tosa_tensor *declared = hs_zone_new(zone, hs_tosa_tensor, count);
    hs_value **values = hs_zone_new(zone, hs_value *, count);

    if (!declared || !values) {
        hs_builder_out_of_memory(b);
        return;
    }

    hs_tosa_node n = {.b = b,
                      .block = block,
                      .attrs = hs_fb_table(table, OPERATOR_ATTRS),
                      .code = op->code,
                      .input_count = (int)inputs.count,
                      .output_count = (int)outputs.count,
                      .in = values,
                      .out = values + inputs.count,
                      .declared_in = declared,
                      .declared_out = declared + inputs.count};

    for (size_t i = 0; i < inputs.count; i++) {
        declared[i] = hs_tosa_declaration(block, hs_fb_string_at(inputs, i));
        values[i] = hs_tosa_load(block, hs_fb_string_at(inputs, i));
    }
    for (size_t i = 0; i < outputs.count; i++)
        declared[inputs.count + i] = hs_tosa_declaration(block, hs_fb_string_at(outputs, i));
    if (!b->failed)
        n.out[0] = op->translate(&n);
    for (size_t i = 0; i < outputs.count && !b->failed; i++)
        hs_tosa_store(block, hs_fb_string_at(outputs, i),
                      n.out[i] ? n.out[i] : hs_builder_fail(b, HS_INVALID, "it has no output %zu", i));
}

void hs_tosa_lift(hs_tosa_block *block)
{
    const hs_fb_vector operators = hs_fb_tables(block->table, HS_TOSA_BLOCK_OPERATORS);
    hs_builder *b = block->b;

    for (size_t i = 0; i < operators.count && !b->failed; i++) {
        const hs_fb table = hs_fb_table_at(operators, i);
        const hs_tosa_op *op = hs_tosa_find_op(hs_fb_uint(table, HS_TOSA_OPERATOR_NUMBER, sizeof(uint32_t)));
        hs_zone zone = {0};

        if (op)
            lift_operator(block, op, table, &zone);
        else
            hs_builder_fail(b, HS_UNSUPPORTED, "it is not supported");
        hs_zone_free(&zone);
        if (b->failed)
            hs_error_prefix(b->err, "operator %zu (%s)", i, op ? op->name : "unknown");
    }
}
