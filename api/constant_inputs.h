/* constant_inputs.h - inputs whose value was fixed when the model was exported. A request may leave such an
 * input out, but may not give it another value.
 *
 * Threads: any thread. */
#ifndef HS_API_CONSTANT_INPUTS_H
#define HS_API_CONSTANT_INPUTS_H

#include "api/base/tensor_list.h"

typedef struct hs_constant_input_string {
    char text[96];
} hs_constant_input_string;
/* Returns the value of a constant input as JSON text. */
hs_constant_input_string hs_constant_input_text(const hs_served_port *port);
/* Checks that `given`, which has the port's type, equals the value of the constant input. */
hs_status hs_constant_input_check(const hs_served_port *port, const hs_tensor *given, hs_error *err);

/* Checks each constant input that has data. Each one that has none borrows the model's own value. */
hs_status hs_constant_inputs_settle(hs_tensor_list *inputs, const hs_served_signature *signature,
                                    hs_error *err);
/* Returns the index of the only required input, or of the model's only input unless that is constant.
 * Otherwise it returns -1. */
int hs_lone_input(const hs_served_signature *signature);

#endif
