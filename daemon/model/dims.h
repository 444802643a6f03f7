/* dims.h - a model's named dims, which tie axes of its inputs together. Any thread may call these. */
#ifndef HS_DAEMON_DIMS_H
#define HS_DAEMON_DIMS_H

#include "api/signature.h"

/* HS_INVALID, with the nearest name, unless an input has this dim. */
hs_status hs_dim_check(const hs_served_signature *signature, const char *name, hs_error *err);
/* A mask of the input's dynamic axes that have this name. */
unsigned hs_dim_axes(const hs_served_port *input, const char *name);
/* The dim's size in the first of `inputs` that has a type and the rank of its port; or HS_UNKNOWN. */
int64_t hs_dim_size(const hs_served_signature *signature, const hs_tensor *inputs, const char *name);

/* For a run that failed. Some models count positions from their data, so only the run finds that an input has
 * more than their table. If that is the cause, it says so before the message. */
void hs_explain_positions(const hs_served_signature *signature, const hs_tensor *inputs, hs_error *err);

/* In these two, the shapes have the ranks of their ports. */

/* HS_INVALID if this axis differs from the first that has its name. */
hs_status hs_dim_check_agreement(const hs_served_signature *signature, const hs_shape *shapes, int input,
                                 int axis, hs_error *err);
void hs_dim_resize(const hs_served_signature *signature, hs_shape *shapes, const char *name, int64_t size);

#endif
