#include "api/constant_inputs.h"

#include <assert.h>
#include <string.h>

#include "api/json/tensor_text.h"
#include "api/model_metadata.h"

static hs_tensor value_of(const hs_served_port *port)
{
    return (hs_tensor){.dtype = port->dtype, .shape = port->shape, .data = (void *)port->constant};
}

hs_constant_input_string hs_constant_input_text(const hs_served_port *port)
{
    const hs_tensor value = value_of(port);
    hs_constant_input_string out;

    assert(hs_tensor_text_bound(&value) <= sizeof out.text);
    *hs_tensor_text_write_bare(&value, false, out.text) = '\0';
    return out;
}

hs_status hs_constant_input_check(const hs_served_port *port, const hs_tensor *given, hs_error *err)
{
    if (hs_shape_count(&given->shape) == 1 &&
        memcmp(given->data, port->constant, hs_dtype_size(port->dtype)) == 0)
        return HS_OK;
    return hs_fail(err, HS_INVALID, "export fixed it at %s, so give that or leave it out",
                   hs_constant_input_text(port).text);
}

hs_status hs_constant_inputs_settle(hs_tensor_list *inputs, const hs_served_signature *signature,
                                    hs_error *err)
{
    for (int i = 0; i < signature->input_count; i++) {
        const hs_served_port *port = &signature->inputs[i];

        if (!port->constant)
            continue;
        if (!inputs->tensors[i].data)
            inputs->tensors[i] = value_of(port);
        else if (hs_constant_input_check(port, &inputs->tensors[i], err) != HS_OK)
            return hs_error_prefix(err, "input \"%s\"", port->name);
    }
    return HS_OK;
}

int hs_lone_input(const hs_served_signature *signature)
{
    int lone = -1, count = 0;

    for (int i = 0; i < signature->input_count; i++) {
        if (!hs_is_optional(&signature->inputs[i])) {
            lone = i;
            count++;
        }
    }
    return count == 1 ? lone : signature->input_count == 1 && !signature->inputs->constant ? 0 : -1;
}
