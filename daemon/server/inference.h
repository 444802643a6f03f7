/* inference.h - one request on its way from bytes to a reply: decode, match, run, encode.
 *
 * Each step moves it to a later stage. One that fails makes the reply.
 *
 * Ownership: an inference owns all that its steps make. It borrows the model and the body's bytes.
 * Threads:   one at a time, except that any may set `cancel`. */
#ifndef HS_DAEMON_INFERENCE_H
#define HS_DAEMON_INFERENCE_H

#include "api/request.h"
#include "daemon/config/config.h"
#include "daemon/models/join.h"
#include "daemon/models/served.h"

typedef enum hs_stage {
    HS_UNDECODED,
    HS_UNCOMPILED,
    HS_MATCHED,
    HS_REPLIED,
} hs_stage;

/* Only the first request of a run has it. */
typedef struct hs_run_record {
    bool is_first;
    size_t rows;
    size_t real_elements, padding_elements; /* of its inputs */
} hs_run_record;

/* Starts as {0}, but for the first five fields. */
typedef struct hs_inference {
    const hs_config *config;
    hs_served *served;
    hs_protocol protocol;
    hs_request_body body;
    hs_coding answer_coding;

    atomic_bool cancel;
    hs_stage stage;
    hs_buffer inflated;
    hs_request request;
    hs_shape *shapes; /* once decoded */
    hs_match match;
    bool needs_exact_shapes; /* a padded run showed that its data does not allow padding */
    hs_part part;
    hs_reply reply; /* the caller takes it */

    /* What happened, for the statistics. */
    bool was_rejected, lacked_memory;
    hs_variant *ran_on;
    size_t rows; /* 1 for a model with no batching */
    hs_run_record run;
    uint64_t decode_ns, compile_ns, run_began_ns, compute_ns, encode_ns;
} hs_inference;

/* It also matches the request, if that takes no compile. `memo` is the thread's own, or NULL. */
void hs_inference_decode(hs_inference *inference, hs_memo *memo);
void hs_inference_compile(hs_inference *inference);
/* Runs and encodes the inferences whose parts these are, together on `variant`. If that fails, or it is NULL,
 * or there is only one, each runs alone, so that a bad request spoils no other. The runner's `cancel` is for
 * the joint run. One that must run again on its exact shapes goes back to HS_UNCOMPILED. */
void hs_inferences_run(hs_part *const *parts, size_t count, hs_variant *variant, hs_runner runner);
void hs_inference_fail(hs_inference *inference, hs_error *err);
void hs_inference_free(hs_inference *inference);

/* Once it is decoded: whether tensors point into the body, and the memory that it holds beside that. */
bool hs_inference_needs_body(const hs_inference *inference);
size_t hs_inference_bytes(const hs_inference *inference);
/* Once it is matched, to a variant with no late output. */
size_t hs_inference_output_bytes(const hs_inference *inference);

#endif
