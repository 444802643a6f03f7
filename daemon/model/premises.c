#include "daemon/model/premises.h"

#include <math.h>

static bool is_within(const hs_tensor *tensor, const hs_premise *premise)
{
    for (size_t i = 0, count = hs_shape_count(&tensor->shape); i < count; i++) {
        const int64_t value = hs_load_int(tensor->dtype, tensor->data, i);

        if (value < premise->least || value > premise->most)
            return false;
    }
    return true;
}

/* Whether a model that hides the filler may hide this value too. */
static bool may_hide(double value, double filler, hs_hidden_values hides)
{
    const double huge = 1000;

    /* A filler that is itself huge hides by its size, as does any value near it. */
    if (fabs(filler) >= huge)
        return !(value / filler < 0.5) && !(isinf(filler) && isfinite(value));
    if (hides == HS_HIDES_ALL_BUT_FLAG)
        return value != 1 - filler;
    if (hides == HS_HIDES_BY_SIZE && (filler == 0 || filler == 1))
        return filler == 0 ? !(value >= 1) : !(value <= 0);
    return value == filler;
}

/* If the first position is not masked, no row of a softmax is masked whole, even under a causal mask. */
static bool starts_unmasked(const hs_tensor *tensor, const hs_shape *padded, unsigned axes, double filler,
                            hs_hidden_values hides)
{
    const size_t count = hs_shape_count(&tensor->shape);
    size_t inner = 1;

    for (int axis = tensor->shape.rank - 1; axis >= 0; inner *= (size_t)tensor->shape.dims[axis--]) {
        if (!(axes >> axis & 1) || tensor->shape.dims[axis] == padded->dims[axis])
            continue;
        for (size_t block = 0; block < count; block += inner * (size_t)tensor->shape.dims[axis])
            for (size_t at = block; at < block + inner; at++)
                if (may_hide(hs_load_real(tensor->dtype, tensor->data, at), filler, hides))
                    return false;
        /* The keys are the last padded axis of a mask that has the queries too. */
        break;
    }
    return count > 0;
}

bool hs_input_meets_premise(const hs_variant_selector *selector, const hs_match *match,
                            const hs_tensor *tensor, int input)
{
    const hs_premise *premise = &match->premises[input];
    const hs_input_axes *input_axes = &selector->inputs[input];
    const hs_tensor *filler = &selector->pad_values.tensors[input];

    return (!premise->has_range || is_within(tensor, premise)) &&
           (!premise->is_mask ||
            starts_unmasked(tensor, &hs_variant_describe(match->variant)->inputs[input].shape,
                            input_axes->padded_axes & ~hs_batch_axes(input_axes),
                            hs_load_real(filler->dtype, filler->data, 0), premise->hides));
}

static bool has_nan(const hs_tensor *tensor)
{
    const size_t count = hs_dtype_is_float(tensor->dtype) ? hs_shape_count(&tensor->shape) : 0;
    const float *floats = tensor->dtype == HS_F32 ? tensor->data : NULL;
    bool found = false;

    for (size_t i = 0; floats && i < count; i++)
        found |= isnan(floats[i]);
    for (size_t i = 0; !floats && i < count; i++)
        found |= isnan(hs_load_real(tensor->dtype, tensor->data, i));
    return found;
}

bool hs_needs_exact_run(const hs_variant_selector *selector, const hs_inference *inference, hs_status status)
{
    if (!inference->match.premises)
        return false;
    /* The padding itself may have been what was out of range, or divided by. */
    if (status != HS_OK)
        return status == HS_INVALID;
    for (int i = 0; i < inference->inputs->count; i++)
        if (!hs_input_meets_premise(selector, &inference->match, &inference->inputs->tensors[i], i))
            return true;
    for (int i = 0; i < inference->outputs.count; i++)
        if (has_nan(&inference->outputs.tensors[i]))
            return true;
    return false;
}
