/* variant_selector.h - matches a request's shapes to a variant: exactly, by padding, or by compiling one.
 *
 * Ownership: a selector borrows its model, name and settings. It starts as {0}, and needs hs_selector_free
 *            even if it fails to start.
 * Threads:   any thread, once it is set up. */
#ifndef HS_DAEMON_VARIANT_SELECTOR_H
#define HS_DAEMON_VARIANT_SELECTOR_H

#include <pthread.h>

#include "api/base/tensor_list.h"
#include "daemon/config/model_settings.h"
#include "daemon/model/compiler.h"
#include "daemon/system/tally.h"
#include "hotshape/proofs.h"

/* The settings that let a request run on a variant that is larger than it is. */
typedef enum hs_growth {
    HS_PADDING,
    HS_BATCHING,
    HS_GROWTH_KINDS,
} hs_growth;

/* The settings' keys, which are "pad" and "batching". */
extern const char *const hs_growth_keys[HS_GROWTH_KINDS];

/* The axes on which one input may be smaller than its variant's. Each mask has a bit for each axis. */
typedef struct hs_input_axes {
    unsigned padded_axes;
    int batch_axis;         /* or -1 */
    unsigned admitted_axes; /* the axes that the settings pad or batch, even if the setting is withheld */
} hs_input_axes;

typedef struct hs_variant_selector {
    hs_compiler *compiler;
    const char *name;
    const hs_served_signature *signature;
    const hs_model_settings *settings;

    hs_input_axes *inputs; /* NULL if the settings have neither padding nor batching */
    hs_tensor_list pad_values;
    int *output_batch_axes;  /* the batch axis of each output, or -1 if it has none */
    size_t max_rows;         /* 0 if there is no batching */
    const char **port_names; /* the inputs' names and then the outputs', for the proofs */
    hs_variant **listed;     /* the listed variants, ending with NULL */

    /* Why each setting is withheld, for some shapes or for all; or NULL. Each reason is set only once. */
    char *_Atomic withheld[HS_GROWTH_KINDS];
    pthread_mutex_t lock;
    hs_tally verdicts[HS_GROWTH_KINDS]; /* the proofs' outcomes by input shapes; guarded by `lock` */
} hs_variant_selector;

typedef enum hs_match_kind {
    HS_MATCH_EXACT,
    HS_MATCH_PADDED,
    HS_MATCH_COMPILED,
    HS_MATCH_REJECTED,
    HS_MATCH_KINDS,
} hs_match_kind;

/* The variant that was selected for some shapes, and how it matched. A match starts as {0}. */
typedef struct hs_match {
    hs_match_kind kind;
    hs_variant *variant;
    hs_shape *output_shapes;    /* the shapes that a padded answer is cut back to; otherwise NULL */
    const hs_premise *premises; /* one for each input if more than the batch axis is padded; else NULL */
} hs_match;

/* Call this once the model's variants are listed. It leaves `output_batch_axes` at -1, because finding them
 * needs concrete shapes. */
hs_status hs_selector_start(hs_variant_selector *selector, hs_compiler *compiler, const char *name,
                            const hs_model_settings *settings, hs_error *err);
/* Starts a selector that cannot match, for a caller that chooses its own variants and wants them judged
 * (verdicts.h). Every output's batch axis is 0. The caller fills in `inputs`, `pad_values` and `max_rows`. */
hs_status hs_selector_start_bare(hs_variant_selector *selector, hs_compiler *compiler, const char *name,
                                 hs_error *err);
/* Stops using a setting, during set-up. Requests that the setting would have admitted then run on their exact
 * shapes. */
void hs_selector_drop(hs_variant_selector *selector, hs_growth growth);
void hs_selector_free(hs_variant_selector *selector);

static inline unsigned hs_batch_axes(const hs_input_axes *axes)
{
    return axes->batch_axis < 0 ? 0 : 1U << axes->batch_axis;
}

/* If `may_compile` is false, the hs_match_ functions never wait, and HS_NOT_FOUND means that the match needs
 * a compile. `cancel` is as for hs_model_compile. */

/* Matches one request's shapes, with padding if the settings allow it and it is proved safe. */
hs_status hs_match_request(hs_variant_selector *selector, const hs_shape *shapes, bool may_compile,
                           const atomic_bool *cancel, hs_match *out, hs_error *err);
/* Matches without padding, for a request that was padded but whose data did not allow that. */
hs_status hs_match_exactly(hs_variant_selector *selector, const hs_shape *shapes, bool may_compile,
                           const atomic_bool *cancel, hs_match *out, hs_error *err);
/* Matches the shapes of a whole batch, padding only the batch axis. Fails with HS_UNSUPPORTED if one row
 * could affect another. */
hs_status hs_match_rows(hs_variant_selector *selector, const hs_shape *shapes, bool may_compile,
                        const atomic_bool *cancel, hs_match *out, hs_error *err);
/* Matches a request that goes on from a state. If only listed shapes are served, its own must be listed. */
hs_status hs_match_state(hs_variant_selector *selector, hs_state *state, const hs_shape *shapes,
                         bool may_compile, const atomic_bool *cancel, hs_match *out, hs_error *err);
void hs_match_free(hs_match *match);

/* Whether the settings would pad or batch the shapes of `exact` up to those of `listed`. */
bool hs_selector_admits(const hs_variant_selector *selector, const hs_variant *listed,
                        const hs_variant *exact);
/* Returns the number of rows in inputs that have been matched. The model must have batching. */
size_t hs_batch_rows(const hs_variant_selector *selector, const hs_tensor *inputs);

#endif
