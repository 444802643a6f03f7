#include "engine/ir/op.h"

#include <string.h>

const char *hs_dtype_choice_name(int dtype)
{
    return hs_dtype_name(dtype);
}

const hs_attr *hs_attr_find(const hs_op *op, const char *name)
{
    for (const hs_attr *attr = op->attrs; attr && attr->name; attr++)
        if (strcmp(attr->name, name) == 0)
            return attr;
    return NULL;
}

const void *hs_attr_bytes(const hs_attr *attr, const void *attrs, size_t *out_size)
{
    static const size_t sizes[] = {
        [HS_ATTR_INT] = sizeof(int64_t), [HS_ATTR_FLAG] = sizeof(bool),       [HS_ATTR_FLOAT] = sizeof(float),
        [HS_ATTR_CHOICE] = sizeof(int),  [HS_ATTR_SUBGRAPH] = sizeof(void *),
    };
    const void *field = (const char *)attrs + attr->offset;

    if (attr->kind == HS_ATTR_INTS) {
        const hs_ints *ints = field;

        *out_size = (size_t)ints->count * sizeof *ints->at;
        return ints->at;
    }
    *out_size = sizes[attr->kind];
    return field;
}

bool hs_attr_equal(const hs_attr *attr, const void *a, const void *b)
{
    size_t a_size, b_size;
    const void *a_bytes = hs_attr_bytes(attr, a, &a_size), *b_bytes = hs_attr_bytes(attr, b, &b_size);

    return a_size == b_size && memcmp(a_bytes, b_bytes, a_size) == 0;
}

static hs_status wrong_type(int input, hs_dtype dtype, unsigned allowed, hs_error *err)
{
    const char *separator = "";

    hs_error_set(err, HS_INVALID, "input %d is %s; it must be ", input, hs_dtype_name(dtype));
    for (hs_dtype each = HS_BOOL; each < HS_DTYPE_COUNT; each++) {
        if (allowed & HS_BIT(each)) {
            hs_error_append(err, "%s%s", separator, hs_dtype_name(each));
            separator = " or ";
        }
    }
    return HS_INVALID;
}

hs_status hs_check_types(const hs_call *call, hs_error *err)
{
    const hs_op *op = call->op;
    const hs_tensor *in = call->in;
    const int count = call->input_count;
    hs_dtype shared = HS_NO_DTYPE;

    if (count > op->inputs.max)
        return hs_fail(err, HS_INVALID, "it has %d inputs, but takes at most %d", count, op->inputs.max);
    for (int i = 0; i < HS_MAX(count, op->inputs.min); i++) {
        const unsigned bit = HS_BIT(HS_MIN(i, 31));
        const bool is_data = !((op->inputs.indexes | op->inputs.bools) & bit);
        unsigned allowed = op->inputs.indexes & bit ? HS_INDEXES : HS_BIT(HS_BOOL);

        if (i >= count || in[i].dtype == HS_NO_DTYPE) {
            if (i < op->inputs.min || op->inputs.max == HS_VARIADIC)
                return hs_fail(err, HS_INVALID, "input %d is missing", i);
            continue;
        }
        if (op->inputs.untyped & bit)
            continue;
        if (is_data) {
            allowed = shared ? HS_BIT(shared) : op->dtypes;
            shared = in[i].dtype;
        }
        if (!(allowed & HS_BIT(in[i].dtype)))
            return wrong_type(i, in[i].dtype, allowed, err);
    }
    for (int i = 0; i < call->output_count; i++)
        call->out[i].dtype = shared;
    return op->result_dtypes ? op->result_dtypes(call, err) : HS_OK;
}
