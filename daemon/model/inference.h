/* inference.h - one request's tensors on their way through a model: their shapes, the variant that those
 * match, and the outputs. A pipeline makes it from a request, and makes a result from it.
 *
 * Ownership: an inference borrows its inputs and owns the rest. It starts as {0}, and needs
 * hs_inference_free. Threads:   one at a time. */
#ifndef HS_DAEMON_INFERENCE_H
#define HS_DAEMON_INFERENCE_H

#include "daemon/model/variant_selector.h"

typedef struct hs_inference {
    hs_tensor_list *inputs;  /* one that is left to its default has a shape, but no data until it runs */
    hs_shape *shapes;        /* of the inputs */
    hs_match match;          /* its own, as if it ran alone */
    bool needs_exact_shapes; /* a padded run has shown that its data does not allow padding */
    size_t rows;             /* 1 for a model with no batching */
    hs_variant *ran_on;      /* which is larger than its own if it ran in a batch; NULL before a run */
    hs_tensor_list outputs;
} hs_inference;

/* Every input has its type and shape by now. */
hs_status hs_inference_start(hs_inference *inference, hs_tensor_list *inputs, hs_error *err);
/* Chooses its variant. Unless `may_compile` it never waits, and HS_NOT_FOUND means that it takes a compile.
 */
hs_status hs_inference_match(hs_inference *inference, hs_variant_selector *selector, bool may_compile,
                             hs_error *err);
/* The size of its variant's outputs, none of which may be late. */
size_t hs_inference_output_bytes(const hs_inference *inference, const hs_variant_selector *selector);
void hs_inference_free(hs_inference *inference);

#endif
