#include "api/json/tensor_text.h"

#include <string.h>

#include "api/json/number/print.h"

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
    return hs_dtype_is_float(tensor->dtype) ? hs_print_floats(tensor->data, tensor->dtype, count, strict, out)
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
