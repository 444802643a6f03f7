/* narrow.h - turns INT64 into INT32, for a delegate that has no wider integers.
 *
 * It works on a copy of one region. The variant's graph stays as it is, so whatever falls back is still
 * computed in 64 bits. A constant that does not fit is refused here. Every other value becomes INT32 either
 * in a Cast at the region's edge or as the result of a node. The delegate must detect an overflow in both
 * places. */
#ifndef HS_COMPILE_NARROW_H
#define HS_COMPILE_NARROW_H

#include "engine/ir/graph.h"

/* HS_UNSUPPORTED, with the reason, for a node that cannot be narrowed. */
hs_status hs_check_narrowable(const hs_node *node, hs_error *why_not);

/* Narrows a region of `whole` whose nodes have all passed hs_check_narrowable. It points the region at a new,
 * verified graph, whose inputs and outputs keep their positions and types. If the region has no INT64, *out
 * is NULL. */
hs_status hs_narrow_region(const hs_graph *whole, hs_region *region, hs_graph **out, hs_error *err);

#endif
