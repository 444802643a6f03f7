/* inference.h - one request's tensors on their way through a model: their shapes, the variant that matches
 * those shapes, and the outputs. A pipeline makes an inference from a request, and a result from the
 * inference.
 *
 * Ownership: an inference borrows its inputs and owns the rest. It starts as {0}, and needs
 *            hs_inference_free.
 * Threads:   one thread at a time. */
#ifndef HS_DAEMON_INFERENCE_H
#define HS_DAEMON_INFERENCE_H

#include "daemon/model/variant_selector.h"

typedef struct hs_inference {
    hs_tensor_list *inputs; /* an input left to its default has a shape, but no data until the run */
    struct hs_sequence_state *sequence; /* borrowed; NULL unless the model has sequences */
    hs_shape *shapes;                   /* of the inputs */
    hs_match match;                     /* the match that it would have if it ran alone */
    bool needs_exact_shapes;            /* a padded run has shown that its data does not allow padding */
    size_t rows;                        /* 1 for a model with no batching */
    /* The variant that ran, which in a batch is larger than the one in `match`. It is NULL before a run. */
    hs_variant *ran_on;
    hs_tensor_list outputs;
} hs_inference;

/* Starts an inference. Every input must already have its type and shape. */
hs_status hs_inference_start(hs_inference *inference, hs_tensor_list *inputs, hs_error *err);
/* Selects the inference's variant. If `may_compile` is false it never waits, and HS_NOT_FOUND means that a
 * compile is needed. */
hs_status hs_inference_match(hs_inference *inference, hs_variant_selector *selector, bool may_compile,
                             const atomic_bool *cancel, hs_error *err);
/* Returns the size of the matched variant's outputs. None of them may have a late shape. */
size_t hs_inference_output_bytes(const hs_inference *inference, const hs_variant_selector *selector);
void hs_inference_free(hs_inference *inference);

#endif
