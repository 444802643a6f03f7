/* defaults.h - input values that come from the settings: those under "defaults", and those that padding uses.
 *
 * A default is broadcast to the shape that the request's other inputs imply.
 *
 * Threads: any thread, once the model is set up. */
#ifndef HS_DAEMON_DEFAULTS_H
#define HS_DAEMON_DEFAULTS_H

#include "api/base/tensor_list.h"
#include "api/json/json.h"
#include "daemon/model/signature.h"

/* Reads an object of values by input name, each a number or nested arrays. `object` may be NULL. An input
 * that the object leaves out has no type in `out`. Free `out` even if this fails. */
hs_status hs_input_values_read(const hs_served_signature *signature, json_t *object, hs_tensor_list *out,
                               hs_error *err);

/* Reads the "defaults" setting as hs_input_values_read does, and sets `has_default` on those inputs. */
hs_status hs_defaults_read(hs_signature_draft *draft, json_t *setting, hs_tensor_list *out, hs_error *err);
/* Gives a type and a shape to each input that the request left out. This is quick, whereas filling the inputs
 * may be slow. */
hs_status hs_defaults_shape(const hs_tensor_list *defaults, const hs_served_signature *signature,
                            hs_tensor_list *inputs, hs_error *err);
/* Fills each input that was left out with its default. */
hs_status hs_defaults_fill(const hs_tensor_list *defaults, hs_tensor_list *inputs, hs_error *err);

#endif
