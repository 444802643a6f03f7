/* fallback.h - the rules for work that does not stay on a delegate: it is counted or forbidden.
 *
 * Threads: any. */
#ifndef HS_COMPILE_FALLBACK_H
#define HS_COMPILE_FALLBACK_H

#include "engine/compile/backend.h"

/* The backends that have been lost, as a mask. */
unsigned hs_lost_backends(const hs_target *target);

/* If the target forbids fallback, fails when a node has fallen back to one of the engine's kernels. Once a
 * device has been lost it allows such nodes, so that the loss fails no request. */
hs_status hs_check_fallbacks(const hs_target *target, const hs_node_info *nodes, int count, hs_error *err);
void hs_count_fallbacks(const hs_target *target, const hs_node_info *nodes, int count);

#endif
