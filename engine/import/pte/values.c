#include "engine/import/pte/values.h"

#include <inttypes.h>

#include "engine/import/pte/schema.h"
#include "engine/ops/axes.h"
#include "engine/ops/strided.h"

hs_status hs_pte_scalar_type(int64_t code, hs_dtype *out, hs_error *err)
{
    /* 12 to 14 are the quantised integers, whose scales are kept elsewhere. */
    static const hs_dtype dtypes[] = {
        [0] = HS_U8,    [1] = HS_I8,   [2] = HS_I16,   [3] = HS_I32,  [4] = HS_I64, [5] = HS_F16,
        [6] = HS_F32,   [7] = HS_F64,  [11] = HS_BOOL, [12] = HS_I8,  [13] = HS_U8, [14] = HS_I32,
        [15] = HS_BF16, [27] = HS_U16, [28] = HS_U32,  [29] = HS_U64,
    };
    static const char *const others[] = {
        [8] = "complex32", [9] = "complex64", [10] = "complex128", [16] = "quint4x2", [17] = "quint2x4",
        [22] = "bits16",   [23] = "float8",   [24] = "float8",     [25] = "float8",   [26] = "float8",
    };

    *out = (uint64_t)code < HS_COUNT_OF(dtypes) ? dtypes[code] : HS_NO_DTYPE;
    if (*out)
        return HS_OK;
    if ((uint64_t)code < HS_COUNT_OF(others) && others[code])
        return hs_fail(err, HS_UNSUPPORTED, "type %s is not supported", others[code]);
    return hs_fail(err, HS_UNSUPPORTED, "scalar type %" PRId64 " is not supported", code);
}

const char *hs_pte_kind_name(hs_pte_kind kind)
{
    static const char *const names[] = {
        "missing",
        "None",
        "an int",
        "a bool",
        "a float",
        "a tensor",
        "a string",
        "a list of ints",
        "a list of floats",
        "a list of bools",
        "a list of tensors",
        "a list of optional tensors",
    };

    return names[kind];
}

hs_pte_kind hs_pte_kind_at(hs_fb_vector values, int64_t index)
{
    const uint64_t tag = hs_fb_uint(hs_fb_table_at(values, (size_t)index), PTE_UNION_TAG, 1);

    return tag <= HS_PTE_OPTIONAL_TENSOR_LIST ? (hs_pte_kind)tag : 0;
}

static hs_status read_shape(hs_fb table, hs_pte_tensor *out, hs_error *err)
{
    const hs_fb_vector sizes = hs_fb_numbers(table, PTE_TENSOR_SIZES, 4);
    const hs_fb_vector order = hs_fb_numbers(table, PTE_TENSOR_DIM_ORDER, 1);
    unsigned axes;

    HS_TRY(hs_check_rank((int64_t)sizes.count, err));
    out->rank = out->sizes.rank = out->dim_order.count = (int)sizes.count;
    for (size_t axis = 0; axis < sizes.count; axis++) {
        out->sizes.dims[axis] = hs_fb_int_at(sizes, axis);
        out->dim_order.at[axis] = (int64_t)(order.count > 0 ? hs_fb_uint_at(order, axis) : axis);
    }
    if (hs_resolve_axes(&out->dim_order, out->rank, &axes, err) != HS_OK)
        return hs_error_prefix(err, "its dim order");
    return HS_OK;
}

static hs_status declare_tensor(hs_pte_declared *out, hs_error *err)
{
    const hs_fb table = out->table, extra = hs_fb_table(table, PTE_TENSOR_EXTRA);
    const hs_fb allocation = hs_fb_table(table, PTE_TENSOR_ALLOCATION);
    const uint64_t dynamism = hs_fb_uint(table, PTE_TENSOR_DYNAMISM, 1);

    HS_TRY(hs_pte_scalar_type(hs_fb_int(table, PTE_TENSOR_TYPE, 1), &out->tensor.dtype, err));
    HS_TRY(read_shape(table, &out->tensor, err));
    HS_TRY(hs_shape_bytes(&out->tensor.sizes, out->tensor.dtype, &out->bytes, err));
    if (hs_fb_uint(table, PTE_TENSOR_STORAGE_OFFSET, 4) || hs_fb_uint(table, PTE_TENSOR_LAYOUT, 1))
        return hs_fail(err, HS_UNSUPPORTED, "it is sparse or has a storage offset, which is not supported");
    out->tensor.is_static = dynamism == PTE_STATIC;
    out->is_bounded = dynamism == PTE_BOUNDED;
    out->is_planned = hs_fb_is_present(allocation) && out->bytes > 0;
    out->address = (hs_pte_address){.arena = hs_fb_uint(allocation, PTE_ALLOCATION_ARENA, 4),
                                    .offset = hs_fb_uint(allocation, PTE_ALLOCATION_HIGH, 4) << 32 |
                                              hs_fb_uint(allocation, PTE_ALLOCATION_LOW, 4)};
    out->has_data = out->bytes > 0 &&
                    (hs_fb_uint(table, PTE_TENSOR_DATA, 4) || hs_fb_uint(extra, PTE_EXTRA_IS_EXTERNAL, 1));
    out->name = hs_fb_string(extra, PTE_EXTRA_NAME);
    return HS_OK;
}

hs_status hs_pte_declare(hs_fb_vector values, int64_t index, hs_pte_declared *out, hs_error *err)
{
    *out = (hs_pte_declared){.kind = hs_pte_kind_at(values, index),
                             .table = hs_fb_table(hs_fb_table_at(values, (size_t)index), PTE_UNION_TABLE)};
    if (!out->kind)
        return hs_fail(err, HS_INVALID, "value %" PRId64 " is missing, or of an unknown kind", index);
    if (out->kind == HS_PTE_TENSOR && declare_tensor(out, err) != HS_OK)
        return hs_error_prefix(err, "value %" PRId64, index);
    return HS_OK;
}

hs_value *hs_pte_emit_literal(hs_builder *b, const hs_pte_declared *number)
{
    if (number->kind == HS_PTE_BOOL)
        return hs_emit_scalar(b, HS_BOOL, hs_fb_uint(number->table, PTE_PAYLOAD, 1) != 0);

    uint64_t bits = hs_fb_uint(number->table, PTE_PAYLOAD, 8);

    return hs_emit_tensor(b,
                          &(hs_tensor){.dtype = number->kind == HS_PTE_INT ? HS_I64 : HS_F64, .data = &bits});
}

static hs_status find_external(hs_pte_program *program, const hs_pte_declared *declared, hs_pte_extent *out,
                               hs_error *err)
{
    hs_fb layout;

    HS_TRY(hs_pte_find_named(program, declared->name, out, &layout, err));
    if (out->size == declared->bytes &&
        (!hs_fb_is_present(layout) ||
         hs_fb_int(layout, PTE_LAYOUT_TYPE, 1) == hs_fb_int(declared->table, PTE_TENSOR_TYPE, 1)))
        return HS_OK;
    return hs_fail(err, HS_INVALID,
                   "weight \"%.*s\" should be %s%s, but the .ptd file has another type or size: it was not "
                   "exported with this program",
                   HS_FB_TEXT(declared->name), hs_dtype_name(declared->tensor.dtype),
                   hs_shape_text(&declared->tensor.sizes).text);
}

hs_status hs_pte_find_data(hs_pte_program *program, const hs_pte_declared *declared, hs_pte_extent *out,
                           hs_error *err)
{
    const hs_fb extra = hs_fb_table(declared->table, PTE_TENSOR_EXTRA);
    const size_t index = hs_fb_uint(declared->table, PTE_TENSOR_DATA, 4);

    if (hs_fb_uint(extra, PTE_EXTRA_IS_EXTERNAL, 1))
        return find_external(program, declared, out, err);
    if (declared->is_planned)
        return hs_pte_find_initial_state(program, hs_fb_uint(extra, PTE_EXTRA_STATE_SEGMENT, 8), index, out,
                                         err);
    return hs_pte_find_constant(program, index, out, err);
}

/* Axes of size 1 may stand anywhere. */
static bool is_in_logical_order(const hs_pte_tensor *tensor)
{
    int64_t last = -1;

    for (int i = 0; i < tensor->rank; i++) {
        const int64_t axis = tensor->dim_order.at[i];

        if (tensor->sizes.dims[axis] == 1)
            continue;
        if (axis < last)
            return false;
        last = axis;
    }
    return true;
}

hs_value *hs_pte_emit_data(hs_builder *b, hs_pte_program *program, const hs_pte_declared *declared)
{
    const hs_pte_tensor *tensor = &declared->tensor;
    const hs_ints to_logical = hs_invert_perm(&tensor->dim_order);
    hs_shape stored = tensor->sizes;
    hs_pte_extent extent;

    if (b->failed || !hs_builder_check(b, hs_pte_find_data(program, declared, &extent, b->err)))
        return &b->placeholder;
    if (is_in_logical_order(tensor))
        return hs_pte_constant(b, &extent, tensor->dtype, &stored);
    for (int i = 0; i < tensor->rank; i++)
        stored.dims[i] = tensor->sizes.dims[tensor->dim_order.at[i]];
    return hs_emit(b, &hs_op_transpose, &(hs_transpose_attrs){to_logical},
                   hs_pte_constant(b, &extent, tensor->dtype, &stored));
}
