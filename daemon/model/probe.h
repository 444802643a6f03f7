/* probe.h - runs synthetic requests alone and as part of a larger run, and compares the answers. The proofs
 * reason about the graph in exact arithmetic, and a probe checks them against the kernels and delegates that
 * really run.
 *
 * Ownership: the caller sets `selector`, `settings`, `given` and `runner`, which the probe borrows. `spreads`
 *            starts as NULL. A probe needs hs_probe_free.
 * Threads:   the thread that is setting the model up. */
#ifndef HS_DAEMON_PROBE_H
#define HS_DAEMON_PROBE_H

#include "daemon/model/runner.h"
#include "daemon/model/variant_selector.h"

typedef struct hs_probe {
    const hs_variant_selector *selector;
    const hs_probe_settings *settings;
    const hs_tensor_list *given; /* the inputs that the settings supply; the others have no type */
    hs_runner runner;
    struct hs_spread *spreads; /* the values from which each input is synthesised, once they are found */
} hs_probe;

/* Fails with HS_UNSUPPORTED if padding changes an answer. It does nothing if the model refuses all synthetic
 * values. */
hs_status hs_probe_padding(hs_probe *probe, const hs_shape *shapes, const hs_match *padded, hs_error *err);
/* Fails with HS_UNSUPPORTED if batching changes an answer. It does nothing if the model refuses all synthetic
 * values. `joined` must have room for two requests of one row. */
hs_status hs_probe_batching(hs_probe *probe, const hs_shape *one_row, hs_variant *joined, hs_error *err);
void hs_probe_free(hs_probe *probe);

#endif
