/* state.h - refuses requests that would need state, because the server keeps none between requests.
 *
 * Threads: any thread. */
#ifndef HS_DAEMON_STATE_H
#define HS_DAEMON_STATE_H

#include "api/request.h"
#include "daemon/model/loaded_model.h"

/* Fails with HS_INVALID if the model has state and its settings do not say to reset it. Such a model accepts
 * no request. */
hs_status hs_check_state(const hs_loaded_model *loaded, hs_error *err);
/* Fails with HS_INVALID if the request is part of a sequence and would depend on state. Call it before the
 * request's defaults are applied. */
hs_status hs_check_sequence(const hs_loaded_model *loaded, const hs_request *request, hs_error *err);

#endif
