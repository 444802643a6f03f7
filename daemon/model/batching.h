/* batching.h - inferences that share one run: which may do so, the variant for them all, and the run itself.
 *
 * A run pads the inputs, joins them along the batch's dim, and cuts each answer back out. A lone inference
 * that is only padded is a batch of one. When to run a batch is for the scheduler's batcher to decide.
 *
 * Threads: any. */
#ifndef HS_DAEMON_BATCHING_H
#define HS_DAEMON_BATCHING_H

#include "daemon/model/inference.h"
#include "daemon/model/runner.h"

/* These three are for a model with batching, and inferences that have been matched. */

/* The most rows that a batch may have if this inference is its first. */
size_t hs_batch_capacity(const hs_variant_selector *selector, const hs_inference *first);
/* Whether the two agree on every dim but the batch's, and on the values of each input that lacks that dim. */
bool hs_may_share_batch(const hs_variant_selector *selector, const hs_inference *a, const hs_inference *b);
/* Finds the variant for all their rows, as hs_match_rows does. */
hs_status hs_match_batch(hs_variant_selector *selector, hs_inference *const *inferences, size_t count,
                         bool may_compile, hs_match *out, hs_error *err);

/* Gives each inference its outputs. Every input has its data by now. */
hs_status hs_run_batch(const hs_variant_selector *selector, hs_variant *variant,
                       hs_inference *const *inferences, size_t count, const hs_runner *runner, hs_error *err);

#endif
