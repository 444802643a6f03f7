/* compilation.h - one import, compile or proof in progress: when it must stop, and how it waits for others.
 *
 * Any number may go on at once in one weight store. A thread has at most one, and the calls that take no
 * compilation mean that one. This is how packers and delegates' callbacks, which have no context, reach it.
 * On a thread that has none, nothing is ever cancelled. */
#ifndef HS_IR_COMPILATION_H
#define HS_IR_COMPILATION_H

#include "engine/ir/weights.h"

typedef struct hs_compilation {
    hs_store *store;
    const atomic_bool *cancel; /* or NULL */
    uint64_t deadline_ns;      /* 0 for none */
    uint64_t serial;           /* how many had begun in the store, this one included */
    bool is_tracing;           /* see origin.h; only for an import, so that requests cannot add origins */
    struct hs_compilation *next;
} hs_compilation;

void hs_compilation_begin(hs_compilation *compilation, hs_store *store, const atomic_bool *cancel);
/* Returns `status`. A failure becomes HS_CANCELLED if the flag is set, since the flag may have caused it. */
hs_status hs_compilation_end(hs_compilation *compilation, hs_status status, hs_error *err);
/* The calling thread's, or NULL. */
const hs_compilation *hs_compilation_current(void);

/* Gives HS_CANCELLED once the flag is set or the store's `longest_compile_ns` has passed. */
hs_status hs_compilation_check(hs_error *err);
/* Waits a short while for `changed`, with `lock` held, and then checks as above. */
hs_status hs_compilation_wait(pthread_cond_t *changed, pthread_mutex_t *lock, hs_error *err);

/* Waits until *is_taken is false, and sets it. The store's lock guards it, and is not held on return. */
hs_status hs_take_turn(hs_store *store, bool *is_taken, hs_error *err);
void hs_end_turn(hs_store *store, bool *is_taken);

#endif
