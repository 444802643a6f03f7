#include <inttypes.h>
#include <stdio.h>

#include "hotshape/base.h"

/* Leaves room to add a few sizes, or scale one, without another check. */
static const int64_t max_tensor_bytes = INT64_C(1) << 48;

hs_status hs_shape_bytes(const hs_shape *shape, hs_dtype dtype, size_t *out, hs_error *err)
{
    int64_t bytes = (int64_t)hs_dtype_size(dtype);
    bool empty = false;

    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t dim = shape->dims[axis];

        if (dim < 0)
            return hs_fail(err, HS_INVALID, "shape %s has a negative size on axis %d",
                           hs_shape_text(shape).text, axis);
        if (dim == 0)
            empty = true;
        else if (__builtin_mul_overflow(bytes, dim, &bytes) || bytes > max_tensor_bytes)
            return hs_fail(err, HS_INVALID, "shape %s is too large", hs_shape_text(shape).text);
    }
    *out = empty ? 0 : (size_t)bytes;
    return HS_OK;
}

size_t hs_shape_count(const hs_shape *shape)
{
    size_t count = 1;

    for (int axis = 0; axis < shape->rank; axis++)
        count *= (size_t)shape->dims[axis];
    return count;
}

size_t hs_tensor_bytes(const hs_tensor *tensor)
{
    return hs_shape_count(&tensor->shape) * hs_dtype_size(tensor->dtype);
}

bool hs_shape_is_known(const hs_shape *shape)
{
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == HS_UNKNOWN)
            return false;
    return shape->rank != HS_UNKNOWN;
}

bool hs_shape_equal(const hs_shape *a, const hs_shape *b)
{
    if (a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->dims[axis] != b->dims[axis])
            return false;
    return true;
}

hs_shape_string hs_shape_text(const hs_shape *shape)
{
    hs_shape_string out = {"["};
    size_t at = 1;

    if (shape->rank == HS_UNKNOWN)
        return (hs_shape_string){"[...]"};
    for (int axis = 0; axis < shape->rank; axis++)
        at += (size_t)snprintf(out.text + at, sizeof out.text - at, "%s%" PRId64, axis ? "," : "",
                               shape->dims[axis]);
    out.text[at] = ']';
    return out;
}
