/* repository_requests.h - reads the bodies of Triton's repository requests. A body may be empty. Any thread
 * may call these. */
#ifndef HS_API_REPOSITORY_REQUESTS_H
#define HS_API_REPOSITORY_REQUESTS_H

#include "api/request.h"

hs_status hs_index_request_read(hs_request_body body, bool *out_only_ready, hs_error *err);
/* Checks the body of a load or an unload. A model's files and settings are never taken from a request. */
hs_status hs_load_request_check(hs_request_body body, hs_error *err);
/* The same, for its "parameters", which may be NULL. */
hs_status hs_load_parameters_check(json_t *parameters, hs_error *err);

#endif
