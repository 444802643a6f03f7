/* suggest.h - suggests the "dims" or "shapes" setting that would suit a model's traffic.
 *
 * Threads: any thread that may wait for compiles. */
#ifndef HS_DAEMON_SUGGEST_H
#define HS_DAEMON_SUGGEST_H

#include "daemon/model/loaded_model.h"

/* The keys of `unmatched` are shapes, the commonest first. The suggestion keeps everything that is already
 * listed, and adds only shapes that the model can run on. Returns JSON's null if there is nothing to add, and
 * NULL if there is no memory or `cancel` is set. */
json_t *hs_suggest_listing(const hs_loaded_model *loaded, const hs_tally *unmatched,
                           const atomic_bool *cancel);

#endif
