/* probe.h - checks that padding and batching leave a model's answers as they are, which only some models
 * allow.
 *
 * Threads: the one that is setting the model up. */
#ifndef HS_DAEMON_PROBE_H
#define HS_DAEMON_PROBE_H

#include "daemon/models/runner.h"
#include "daemon/models/served.h"

/* Refuses late outputs, and finds the batch's axis in each output. Then, unless the probe is off, it runs
 * made-up requests both ways. `given` holds the probe's own inputs; the others have no type. */
hs_status hs_probe(hs_served *served, const hs_tensor_list *given, const hs_runner *runner, hs_error *err);

#endif
