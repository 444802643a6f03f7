/* region.h - describes consecutive candidates that are to become one delegate's region, and decides whether
 * the region is worth delegating. */
#ifndef HS_COMPILE_REGION_H
#define HS_COMPILE_REGION_H

#include "engine/compile/partition.h"

/* Lists the region's nodes, inputs and outputs, in `zone`. The outputs follow the inputs in one array.
 * `marks` is as for hs_partition. */
hs_status hs_region_describe(const hs_candidate *candidates, int count, int *marks, hs_zone *zone,
                             hs_region *out, hs_error *err);

/* Fails if the engine would be done before the backend had even moved the region's data. */
hs_status hs_region_check_worth(const hs_region *region, const hs_backend *backend, hs_zone *zone,
                                hs_error *why_not);

/* Fails if one call of a delegate on the CPU would take too long for this node, since nothing can stop it. */
hs_status hs_check_brevity(const hs_node *node, int threads, hs_error *why_not);

#endif
