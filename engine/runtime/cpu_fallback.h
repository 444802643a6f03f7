/* cpu_fallback.h - the CPU fallback variant: a second compile of a variant for the engine's own kernels
 * alone. It repeats a run in which a delegate failed.
 *
 * Threads: any. */
#ifndef HS_RUNTIME_CPU_FALLBACK_H
#define HS_RUNTIME_CPU_FALLBACK_H

#include "engine/compile/variant.h"

/* Gives the CPU fallback variant, which is borrowed from `variant`. The first call compiles it. */
hs_status hs_variant_cpu_fallback(hs_variant *variant, const atomic_bool *cancel, hs_variant **out,
                                  hs_error *err);

#endif
