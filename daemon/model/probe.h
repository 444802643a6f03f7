/* probe.h - runs made-up requests alone and as part of a larger run, and compares the answers. The proofs
 * reason about the graph in exact arithmetic, and this checks them against the kernels and delegates that
 * really run.
 *
 * Ownership: a probe borrows its first four fields. The rest starts as {0}, and needs hs_probe_free.
 * Threads:   the one that is setting the model up. */
#ifndef HS_DAEMON_PROBE_H
#define HS_DAEMON_PROBE_H

#include "daemon/model/runner.h"
#include "daemon/model/variant_selector.h"

typedef struct hs_probe {
    const hs_variant_selector *selector;
    const hs_probe_settings *settings;
    const hs_tensor_list *given; /* the settings' own inputs; the others have no type */
    hs_runner runner;
    struct hs_spread *spreads; /* the values that each input is made up from, once they have been found */
} hs_probe;

/* Both give HS_UNSUPPORTED if an answer changes. They do nothing if the model refuses all made-up values. */

hs_status hs_probe_padding(hs_probe *probe, const hs_shape *shapes, const hs_match *padded, hs_error *err);
/* `joined` has room for two requests of one row. */
hs_status hs_probe_batching(hs_probe *probe, const hs_shape *one_row, hs_variant *joined, hs_error *err);
void hs_probe_free(hs_probe *probe);

#endif
