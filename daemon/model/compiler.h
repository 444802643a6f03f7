/* compiler.h - asks the engine for variants, and reports its failures with the names that clients know.
 *
 * `shapes` always holds one shape for each input, in the signature's order. `cancel` is as for
 * hs_model_compile.
 *
 * Ownership: a compiler borrows its model and its signature. Each variant that it gives is a new reference.
 * Threads:   any thread, but variants are listed only while the model is set up. */
#ifndef HS_DAEMON_COMPILER_H
#define HS_DAEMON_COMPILER_H

#include "api/signature.h"

typedef struct hs_compiler {
    hs_model *model;
    const hs_served_signature *signature;
    _Atomic int64_t last_limit; /* the length limit that an input was last found to exceed, or 0 */
    atomic_bool has_logged_copying;
} hs_compiler;

/* Compiles a variant that is never evicted. Refuses shapes that are listed already, or that the model cannot
 * run on. */
hs_status hs_compiler_list(hs_compiler *compiler, const hs_shape *shapes, const atomic_bool *cancel,
                           hs_error *err);
/* Gives the cached variant, or compiles it. If `may_compile` is false it never waits, and fails with
 * HS_NOT_FOUND if the variant is not cached. */
hs_status hs_compiler_get(hs_compiler *compiler, const hs_shape *shapes, bool may_compile,
                          const atomic_bool *cancel, hs_variant **out, hs_error *err);
/* The same, for the next run of a state. */
hs_status hs_compiler_get_for_state(hs_compiler *compiler, const char *model_name, hs_state *state,
                                    const hs_shape *shapes, bool may_compile, const atomic_bool *cancel,
                                    hs_variant **out, hs_error *err);
/* Compiles a variant that is not cached, so that no request will match it. */
hs_status hs_compiler_compile_apart(const hs_compiler *compiler, const hs_shape *shapes,
                                    const atomic_bool *cancel, hs_variant **out, hs_error *err);
/* Gives the outputs' shapes, as hs_model_infer_outputs does. */
hs_status hs_compiler_infer_outputs(const hs_compiler *compiler, const hs_shape *shapes,
                                    const atomic_bool *cancel, hs_shape *out_shapes, hs_error *err);

/* Puts `what` and the shapes before the message. Returns the error's status. */
hs_status hs_blame_shapes(const hs_served_signature *signature, const hs_shape *shapes, const char *what,
                          hs_error *err);

#endif
