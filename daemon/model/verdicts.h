/* verdicts.h - asks the engine to prove that given shapes may be padded or batched, and caches the outcome.
 *
 * Each function fails with HS_UNSUPPORTED if the shapes may not be. If `may_prove` is false it never waits,
 * and HS_NOT_FOUND means that the outcome is not known yet.
 *
 * Threads: any thread. */
#ifndef HS_DAEMON_VERDICTS_H
#define HS_DAEMON_VERDICTS_H

#include "daemon/model/variant_selector.h"

/* Judges a padded match, and sets its output shapes and premises. Fails with HS_INVALID if the model cannot
 * run on `shapes`. */
hs_status hs_judge_padding(hs_variant_selector *selector, const hs_shape *shapes, bool may_prove,
                           const atomic_bool *cancel, hs_match *match, hs_error *err);
/* Checks that no row of a batch with these shapes affects another. */
hs_status hs_judge_rows(hs_variant_selector *selector, const hs_shape *shapes, bool may_prove,
                        const atomic_bool *cancel, hs_error *err);
/* Checks that no row of this variant affects another. Listed variants pass, because they were judged at
 * load. */
hs_status hs_judge_variant(hs_variant_selector *selector, const hs_variant *variant, bool may_prove,
                           const atomic_bool *cancel, hs_error *err);

/* Records and logs the first reason why a setting is withheld. Returns HS_UNSUPPORTED, or HS_NO_MEMORY. */
hs_status hs_withhold(hs_variant_selector *selector, hs_growth growth, hs_error *reason);

#endif
