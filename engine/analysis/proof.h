/* proof.h - proves that a request has the same answer as part of a larger run that it has alone.
 *
 * The model is specialised twice: the small graph for the request's shapes, and the large one for the run's.
 * The proof starts from the claim that their outputs agree where the answer is cut out, and works backwards.
 * The rule for each op turns a claim about its result into claims about its operands, until only constants
 * and inputs are left. Constants are compared, and an input must be read where the request was put. Where the
 * large graph adds terms to a sum or a softmax, bounds on their values must show that they add nothing.
 *
 * An op that no rule covers fails the proof, and the request is then not padded or batched. A missing rule
 * can therefore cost speed, but cannot cause a wrong answer. */
#ifndef HS_ANALYSIS_PROOF_H
#define HS_ANALYSIS_PROOF_H

#include "engine/analysis/pairs.h"
#include "engine/ir/graph.h"
#include "hotshape/proofs.h"

/* Where the request is in the large graph's tensors. */
typedef struct hs_embedding {
    const hs_graph *graphs[HS_SIDES];
    const char *const *port_names; /* for messages: the inputs', and then the outputs' */
    /* With padding, the request is at the start of every axis, and the rest of each input holds that input's
     * fill value. */
    const hs_tensor *fillers;
    /* In a batch, the request is one row along these axes, which are -1 where a tensor has no rows. */
    const int *input_axes, *output_axes;
    int64_t row;
} hs_embedding;

/* Runs the proof. If it fails, the result is HS_UNSUPPORTED with the reason. With padding, `premises` has a
 * zeroed entry for each input. */
hs_status hs_prove(const hs_embedding *embedding, hs_premise *premises, hs_error *err);

#endif
