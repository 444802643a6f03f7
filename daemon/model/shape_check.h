/* shape_check.h - checks a request's shapes against the signature that is served. Any thread may call these.
 * `shapes` holds one shape for each input. */
#ifndef HS_DAEMON_SHAPE_CHECK_H
#define HS_DAEMON_SHAPE_CHECK_H

#include "api/signature.h"

/* Checks ranks, fixed dims and bounds. For an axis that the export may have fixed, the message names the
 * setting to add. */
hs_status hs_check_shapes(const hs_served_signature *signature, const hs_shape *shapes, hs_error *err);
/* Fails with HS_INVALID if axes that share a name differ in size. Model files name their dims loosely, so
 * this is not an error in itself, but it is the best explanation when something else fails. */
hs_status hs_check_shared_dims(const hs_served_signature *signature, const hs_shape *shapes, hs_error *err);
/* Returns a mask of the port's fixed axes on which the shape differs from the bound. */
unsigned hs_off_bound_axes(const hs_served_port *port, const hs_shape *shape);

#endif
