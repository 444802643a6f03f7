/* constant_inputs.h - inputs whose value export fixed: each may be left out, and may have no other value.
 *
 * Threads: any. */
#ifndef HS_API_CONSTANT_INPUTS_H
#define HS_API_CONSTANT_INPUTS_H

#include "api/base/tensor_list.h"

/* These two are for a port that is baked. */
typedef struct hs_constant_input_string {
    char text[96];
} hs_constant_input_string;
hs_constant_input_string hs_constant_input_text(const hs_served_port *port);
/* `given` has the port's type. */
hs_status hs_constant_input_check(const hs_served_port *port, const hs_tensor *given, hs_error *err);

/* Checks each baked input that has data, and lends the model's own value to each that has none. */
hs_status hs_constant_inputs_settle(hs_tensor_list *inputs, const hs_served_signature *signature,
                                    hs_error *err);
/* The only input that must be given, or the only one that there is; or -1. */
int hs_lone_input(const hs_served_signature *signature);

#endif
