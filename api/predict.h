/* predict.h - the v1 API of TensorFlow Serving and KServe: plain nested arrays, in the model's own structure.
 *
 * "inputs" holds each tensor whole, and is answered by "outputs". "instances" holds rows, which are stacked
 * along a new first axis, and is answered by "predictions". Nesting gives the shapes and the model gives the
 * types.
 *
 * Threads: any. */
#ifndef HS_API_PREDICT_H
#define HS_API_PREDICT_H

#include "api/response.h"

/* The request needs hs_request_free even if this fails. */
hs_status hs_predict_decode(hs_request *request, const hs_face *model, hs_request_body body, hs_error *err);
hs_reply hs_predict_encode(const hs_response *response);

#endif
