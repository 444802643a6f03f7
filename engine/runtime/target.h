/* target.h - turns a model's options into what its variants are compiled for. */
#ifndef HS_RUNTIME_TARGET_H
#define HS_RUNTIME_TARGET_H

#include "engine/compile/variant.h"
#include "engine/runtime/weight_cache.h"

/* Call it in the turn for delegates of the weight cache's store. `fallback_counts` has an entry for each
 * hs_fallback. The counts and the weight cache must outlive the target. */
hs_status hs_target_open(hs_target *target, hs_weight_cache *weight_cache, const hs_model_options *options,
                         _Atomic uint64_t *fallback_counts, hs_error *err);

#endif
