/* dims.h - a model's named dims, which tie axes of its inputs together. Any thread may call these. */
#ifndef HS_DAEMON_DIMS_H
#define HS_DAEMON_DIMS_H

#include "api/signature.h"

/* Fails with HS_INVALID, and suggests the nearest name, unless an input has this dim. */
hs_status hs_dim_check(const hs_served_signature *signature, const char *name, hs_error *err);
/* Returns a mask of the input's dynamic axes that have this name. */
unsigned hs_dim_axes(const hs_served_port *input, const char *name);
/* Returns the dim's size in the first of `inputs` that has a type and the rank of its port, or HS_UNKNOWN. */
int64_t hs_dim_size(const hs_served_signature *signature, const hs_tensor *inputs, const char *name);

/* Explains a failed run. Some models compute positions from their data, so only a run finds that an input is
 * longer than the table of positions. If that is the cause, this says so before the message. */
void hs_explain_positions(const hs_served_signature *signature, const hs_tensor *inputs, hs_error *err);

/* Fails with HS_INVALID if this axis differs in size from the first axis with the same name. The shapes must
 * have the ranks of their ports. */
hs_status hs_dim_check_agreement(const hs_served_signature *signature, const hs_shape *shapes, int input,
                                 int axis, hs_error *err);
/* Sets every axis with this name to `size`. The shapes must have the ranks of their ports. */
void hs_dim_resize(const hs_served_signature *signature, hs_shape *shapes, const char *name, int64_t size);

#endif
