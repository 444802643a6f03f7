/* variant_selector.h - matches a request's shapes to a variant: exactly, by padding, or by compiling one.
 *
 * Ownership: a fitting borrows its model, name and settings. It starts as {0}, and needs hs_selector_free
 * even if it fails to start. Threads:   any, once it is set up. */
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

/* "pad" and "batching". */
extern const char *const hs_growth_keys[HS_GROWTH_KINDS];

/* The masks are of axes. */
typedef struct hs_input_axes {
    unsigned padded_axes;
    int batch_axis;         /* or -1 */
    unsigned admitted_axes; /* those that the settings pad or batch, even if that is withheld */
} hs_input_axes;

typedef struct hs_variant_selector {
    hs_compiler *compiler;
    const char *name;
    const hs_served_signature *signature;
    const hs_model_settings *settings;

    hs_input_axes *inputs; /* NULL if the settings have neither padding nor batching */
    hs_tensor_list pad_values;
    int *output_batch_axes;  /* each is -1 for an output that has none */
    size_t max_rows;         /* 0 if there is no batching */
    const char **port_names; /* as the proofs take them */
    hs_variant **listed;     /* NULL ends them */

    /* Why a setting is not used, for some shapes or for all; or NULL. Each is set once. */
    char *_Atomic withheld[HS_GROWTH_KINDS];
    pthread_mutex_t lock;
    hs_tally verdicts[HS_GROWTH_KINDS]; /* as notes on the inputs' shapes; under the lock */
} hs_variant_selector;

typedef enum hs_match_kind {
    HS_MATCH_EXACT,
    HS_MATCH_PADDED,
    HS_MATCH_COMPILED,
    HS_MATCH_REJECTED,
    HS_MATCH_KINDS,
} hs_match_kind;

/* Starts as {0}. */
typedef struct hs_match {
    hs_match_kind kind;
    hs_variant *variant;
    hs_shape *output_shapes;    /* what a padded answer is cut to; otherwise NULL */
    const hs_premise *premises; /* for each input, if more than the batch is padded; otherwise NULL */
} hs_match;

/* Once the model's variants are listed. It leaves `output_batch_axes` at -1, since finding them takes shapes.
 */
hs_status hs_selector_start(hs_variant_selector *selector, hs_compiler *compiler, const char *name,
                            const hs_model_settings *settings, hs_error *err);
/* During set-up: stops using the setting. What it would have admitted then runs on its exact shapes. */
void hs_selector_drop(hs_variant_selector *selector, hs_growth growth);
void hs_selector_free(hs_variant_selector *selector);

static inline unsigned hs_batch_axes(const hs_input_axes *axes)
{
    return axes->batch_axis < 0 ? 0 : 1U << axes->batch_axis;
}

/* Unless `may_compile`, these never wait, and HS_NOT_FOUND means that the match takes a compile. */

hs_status hs_match_request(hs_variant_selector *selector, const hs_shape *shapes, bool may_compile,
                           hs_match *out, hs_error *err);
/* For a request that was padded, but whose data did not allow that. */
hs_status hs_match_exactly(hs_variant_selector *selector, const hs_shape *shapes, bool may_compile,
                           hs_match *out, hs_error *err);
/* For the shapes of a whole batch. Only rows are added to them. HS_UNSUPPORTED if they would not stay apart.
 */
hs_status hs_match_rows(hs_variant_selector *selector, const hs_shape *shapes, bool may_compile,
                        hs_match *out, hs_error *err);
void hs_match_free(hs_match *match);

/* Whether the settings would pad or fill the shapes of `exact` up to those of `listed`. */
bool hs_selector_admits(const hs_variant_selector *selector, const hs_variant *listed,
                        const hs_variant *exact);
/* For a model with batching: the rows in these inputs, which have been matched. */
size_t hs_batch_rows(const hs_variant_selector *selector, const hs_tensor *inputs);

#endif
