/* triton_scheduling.h - turns a config.pbtxt's dynamic_batching and model_warmup into our own batching and
 * compiled shapes.
 *
 * Threads: the thread that is setting the model up. */
#ifndef HS_DAEMON_TRITON_SCHEDULING_H
#define HS_DAEMON_TRITON_SCHEDULING_H

#include "daemon/model/loaded_model.h"

/* Sets the "batching" setting if Triton would batch the model and model.json has none. Returns whether it
 * did. The usual checks of that setting still apply. */
bool hs_triton_add_batching(hs_loaded_model *loaded);
/* Compiles the shapes of each warm-up. They are not listed, so no request is padded up to them. */
hs_status hs_triton_compile_warmups(hs_loaded_model *loaded, const atomic_bool *cancel, hs_error *err);

#endif
