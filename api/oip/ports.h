/* ports.h - the rules for a request's inputs, outputs and parameters, which hold for JSON and gRPC alike.
 *
 * Threads: any thread. */
#ifndef HS_API_OIP_PORTS_H
#define HS_API_OIP_PORTS_H

#include "api/codec.h"
#include "api/oip/bytes.h"

/* `parameters` is an object, or NULL. */

/* Unknown parameters are ignored, but not those that would have changed the answer. */
hs_status hs_oip_check_parameters(const json_t *parameters, hs_error *err);
/* Reads the parameters of the whole request. */
hs_status hs_oip_read_scheduling(hs_request *request, const json_t *parameters, hs_error *err);
/* Makes a reference the request's id, or drops it if there is no memory. `id` may be NULL for that reason. */
hs_status hs_oip_keep_id(hs_request *request, json_t *id, hs_error *err);

/* Adds to the message about an unknown input, if the model would also take texts or photos. */
void hs_oip_suggest_task(const hs_model_metadata *model, hs_error *err);
/* Gives an input its type and shape. */
hs_status hs_oip_begin_input(hs_request *request, const hs_served_signature *signature, int index,
                             const char *datatype, const hs_shape *shape, hs_error *err);
/* Gives it its numbers, of which `bytes` has exactly enough. They are borrowed unless they are misaligned. */
hs_status hs_oip_take_numbers(hs_request *request, int index, const char *bytes, hs_error *err);
hs_status hs_oip_take_strings(hs_request *request, int index, hs_elements elements, hs_error *err);
/* Fails if an input that the model needs is missing. */
hs_status hs_oip_check_inputs(hs_request *request, const hs_served_signature *signature, hs_error *err);

/* Adds an output to those that the request wants. */
hs_status hs_oip_want_output(hs_request *request, const hs_served_signature *signature, int index,
                             const json_t *parameters, bool binary, hs_error *err);

#endif
