/* batching.h - runs several inferences as one batch. It decides which may share a run, finds the variant for
 * them all, and runs it.
 *
 * A run pads the inputs, concatenates them along the batch dim, and cuts each answer back out. A single
 * inference that is only padded is a batch of one. The scheduler's batcher decides when a batch runs.
 *
 * Threads: any thread. */
#ifndef HS_DAEMON_BATCHING_H
#define HS_DAEMON_BATCHING_H

#include "daemon/model/inference.h"
#include "daemon/model/runner.h"

/* hs_batch_capacity, hs_may_share_batch and hs_match_batch need a model with batching, and inferences that
 * have been matched. */

/* Returns the most rows that a batch may have if this inference is its first. */
size_t hs_batch_capacity(const hs_variant_selector *selector, const hs_inference *first);
/* Whether the two agree on every dim except the batch dim, and on the values of each input that lacks that
 * dim. */
bool hs_may_share_batch(const hs_variant_selector *selector, const hs_inference *a, const hs_inference *b);
/* Finds the variant for all their rows, as hs_match_rows does. */
hs_status hs_match_batch(hs_variant_selector *selector, hs_inference *const *inferences, size_t count,
                         bool may_compile, const atomic_bool *cancel, hs_match *out, hs_error *err);

/* Runs the batch and gives each inference its outputs. Every input must already have its data. */
hs_status hs_run_batch(const hs_variant_selector *selector, hs_variant *variant,
                       hs_inference *const *inferences, size_t count, const hs_runner *runner, hs_error *err);

#endif
