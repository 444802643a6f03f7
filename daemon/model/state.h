/* state.h - nothing is kept between requests, so one whose answer would need that is refused.
 *
 * Threads: any. */
#ifndef HS_DAEMON_STATE_H
#define HS_DAEMON_STATE_H

#include "api/request.h"
#include "daemon/model/loaded_model.h"

/* HS_INVALID if the model takes no request at all. */
hs_status hs_check_state(const hs_loaded_model *loaded, hs_error *err);
/* The same for one request, before its defaults are settled. */
hs_status hs_check_sequence(const hs_loaded_model *loaded, const hs_request *request, hs_error *err);

#endif
