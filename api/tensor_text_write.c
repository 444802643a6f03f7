#include "api/tensor_text.h"

#include <string.h>

#include "api/number/print.h"

/* The longest text of an element, by its size. */
static const size_t longest_text[] = {
    [1] = sizeof "false" - 1,
    [2] = sizeof "-123400000.0" - 1,
    [4] = sizeof "-12345678900000.0" - 1,
    [8] = sizeof "-1.2345678901234567e-308" - 1,
};

size_t hs_tensor_text_bound(const hs_tensor *tensor)
{
    const size_t each = longest_text[hs_dtype_size(tensor->dtype)] + strlen(",");

    return hs_shape_count(&tensor->shape) * each + strlen("[]") + HS_PRINT_OVERRUN;
}

static char *put(const char *word, char *out)
{
    return mempcpy(out, word, strlen(word));
}

static uint64_t load_bits(const void *data, size_t size, size_t index)
{
    return size == 4   ? ((const uint32_t *)data)[index]
           : size == 2 ? ((const uint16_t *)data)[index]
                       : ((const uint64_t *)data)[index];
}

static char *write_floats(const hs_tensor *tensor, size_t count, bool strict, char *out)
{
    const hs_float_format format = hs_float_format_of(tensor->dtype);
    const size_t size = hs_dtype_size(tensor->dtype);

    for (size_t i = 0; i < count; i++) {
        const uint64_t bits = load_bits(tensor->data, size, i), magnitude = bits & ~format.sign;

        if (magnitude < format.infinity)
            out = hs_print_float(bits, &format, out);
        else if (strict)
            out = put("null", out);
        else if (magnitude > format.infinity)
            out = put("NaN", out);
        else
            out = put(bits & format.sign ? "-Infinity" : "Infinity", out);
        *out++ = ',';
    }
    return out;
}

static char *write_integers(const hs_tensor *tensor, size_t count, char *out)
{
    const bool is_signed = hs_dtype_is_signed(tensor->dtype);

    for (size_t i = 0; i < count; i++) {
        const int64_t value = hs_load_int(tensor->dtype, tensor->data, i);
        const bool negative = is_signed && value < 0;

        if (tensor->dtype == HS_BOOL)
            out = put(value ? "true" : "false", out);
        else
            out = hs_print_integer(negative, negative ? -(uint64_t)value : (uint64_t)value, out);
        *out++ = ',';
    }
    return out;
}

/* With a comma after each. */
static char *write_elements(const hs_tensor *tensor, size_t count, bool strict, char *out)
{
    return hs_dtype_is_float(tensor->dtype) ? write_floats(tensor, count, strict, out)
                                            : write_integers(tensor, count, out);
}

char *hs_tensor_text_write(const hs_tensor *tensor, bool strict, char *out)
{
    const size_t count = hs_shape_count(&tensor->shape);

    out = write_elements(tensor, count, strict, put("[", out));
    return put("]", count ? out - 1 : out); /* over the last comma */
}

char *hs_tensor_text_write_bare(const hs_tensor *tensor, bool strict, char *out)
{
    return write_elements(tensor, 1, strict, out) - strlen(",");
}
