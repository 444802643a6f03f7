/* fallback.h - what happens when work does not stay on a delegate: it is counted, or forbidden; and a variant
 * whose delegate fails in a run gets a twin that uses the engine alone.
 *
 * Threads: any. */
#ifndef HS_COMPILE_FALLBACK_H
#define HS_COMPILE_FALLBACK_H

#include "engine/compile/backend.h"

/* The backends that have been lost, as a mask. */
unsigned hs_lost_backends(const hs_target *target);

/* If the target forbids fallback, fails for nodes that work on the engine. After a device has been lost it
 * lets them pass, so that no request fails for it. */
hs_status hs_check_fallbacks(const hs_target *target, const hs_node_info *nodes, int count, hs_error *err);
void hs_count_fallbacks(const hs_target *target, const hs_node_info *nodes, int count);

/* Judges how a delegate's run failed, and marks its device as lost if that is what it means. True if the
 * engine should do the run instead. */
bool hs_judge_failed_run(const hs_backend *backend, const hs_error *failure);

#endif
