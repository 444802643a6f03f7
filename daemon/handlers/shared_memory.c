/* shared_memory.c - Triton's routes for shared memory. No region is ever registered, but clients clear and
 * list them at start-up whether or not they use any. */
#include "daemon/handlers/handlers.h"

void hs_handle_regions(const hs_routed_request *request)
{
    hs_answer(request->exchange, hs_reply_json(HS_HTTP_OK, json_array()));
}

void hs_handle_unregister(const hs_routed_request *request)
{
    hs_answer(request->exchange, (hs_reply){.status = HS_HTTP_OK});
}

void hs_handle_register(const hs_routed_request *request)
{
    hs_answer(request->exchange, hs_reply_refusal(HS_HTTP_BAD_REQUEST, HS_NO_SHARED_MEMORY));
}
