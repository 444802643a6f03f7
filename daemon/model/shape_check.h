/* shape_check.h - checks a request's shapes against the signature that is served. Any thread may call these.
 * `shapes` holds one shape for each input. */
#ifndef HS_DAEMON_SHAPE_CHECK_H
#define HS_DAEMON_SHAPE_CHECK_H

#include "api/signature.h"

/* Checks ranks, fixed dims and bounds. For an axis that export may have fixed, it gives the setting to add.
 */
hs_status hs_check_shapes(const hs_served_signature *signature, const hs_shape *shapes, hs_error *err);
/* HS_INVALID if axes that share a name differ. Files name their dims loosely, so that is no fault in itself,
 * but it is the best explanation of one. */
hs_status hs_check_shared_dims(const hs_served_signature *signature, const hs_shape *shapes, hs_error *err);
/* A mask of the fixed axes on which a shape is not at its bound. */
unsigned hs_off_bound_axes(const hs_served_port *port, const hs_shape *shape);

#endif
