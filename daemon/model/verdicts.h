/* verdicts.h - has the engine prove that given shapes may be padded or batched, and remembers the outcome.
 *
 * Each call gives HS_UNSUPPORTED if they may not. Unless `may_prove`, it never waits, and HS_NOT_FOUND means
 * that the outcome is not known yet.
 *
 * Threads: any. */
#ifndef HS_DAEMON_VERDICTS_H
#define HS_DAEMON_VERDICTS_H

#include "daemon/model/variant_selector.h"

/* For a padded match, whose output shapes and premises it sets. HS_INVALID if the model cannot run on
 * `shapes`.
 */
hs_status hs_judge_padding(hs_variant_selector *selector, const hs_shape *shapes, bool may_prove,
                           hs_match *match, hs_error *err);
/* That no row of these shapes affects another. */
hs_status hs_judge_rows(hs_variant_selector *selector, const hs_shape *shapes, bool may_prove, hs_error *err);
/* The same for a variant. Those that are listed were judged at load. */
hs_status hs_judge_variant(hs_variant_selector *selector, const hs_variant *variant, bool may_prove,
                           hs_error *err);

/* Records and logs the first reason for which a setting is not used. Gives HS_UNSUPPORTED, or HS_NO_MEMORY.
 */
hs_status hs_withhold(hs_variant_selector *selector, hs_growth growth, hs_error *reason);

#endif
