/* suggest.h - the "dims" or "shapes" setting that would suit the traffic that a model has had.
 *
 * Threads: any that may wait for compiles. */
#ifndef HS_DAEMON_SUGGEST_H
#define HS_DAEMON_SUGGEST_H

#include "daemon/model/loaded_model.h"

/* `unmatched` has shapes as its keys, the commonest first. The result keeps all that is listed now, and adds
 * only shapes that the model can run on. It is JSON's null if there is nothing to add, and NULL if there is
 * no memory. */
json_t *hs_suggest_listing(const hs_loaded_model *loaded, const hs_tally *unmatched);

#endif
