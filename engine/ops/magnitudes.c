#include "engine/ops/magnitudes.h"

#include <math.h>

double hs_largest_magnitude(hs_builder *b, const hs_value *value)
{
    const void *data;
    double largest = 0;

    if (!value->constant || !hs_builder_check(b, hs_constant_read(value->constant, &data, b->err)))
        return INFINITY;
    for (size_t i = 0, count = hs_shape_count(&value->shape); i < count; i++) {
        const double size =
            fabs(value->dtype == HS_F32 ? ((const float *)data)[i] : hs_load_real(value->dtype, data, i));

        if (!(size <= largest))
            largest = isnan(size) ? INFINITY : size;
    }
    return largest;
}

bool hs_are_round(const float *numbers, size_t count)
{
    bool are_multiples = true, share_digits = true;
    float digits = 0;

    for (size_t i = 0; i < count && (are_multiples || share_digits); i++) {
        const float own = frexpf(fabsf(numbers[i]), &(int){0});

        digits = digits == 0 ? own : digits;
        are_multiples &= truncf(numbers[i] * 256) == numbers[i] * 256;
        share_digits &= own == 0 || own == digits;
    }
    return are_multiples || share_digits;
}
