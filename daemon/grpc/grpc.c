/* grpc.c - starts the gRPC server, attends to its connections from the loop, and stops it. */
#include <stdlib.h>

#include "daemon/grpc/state.h"

static void attend_to_all(uv_prepare_t *before_waiting)
{
    hs_grpc *grpc = before_waiting->data;

    while (!TAILQ_EMPTY(&grpc->woken))
        hs_grpc_attend(TAILQ_FIRST(&grpc->woken));
}

hs_status hs_grpc_start(hs_network *network, hs_grpc_handler handler, hs_grpc_counts *counts, hs_grpc **out,
                        hs_error *err)
{
    if (!hs_network_serves(network, HS_FOR_GRPC))
        return HS_OK;

    hs_grpc *grpc = *out = calloc(1, sizeof *grpc);

    if (!grpc)
        return hs_out_of_memory(err);
    grpc->network = network;
    grpc->handler = handler;
    grpc->counts = counts;
    TAILQ_INIT(&grpc->woken);
    uv_prepare_init(network->loop, &grpc->before_waiting);
    grpc->before_waiting.data = grpc;
    uv_prepare_start(&grpc->before_waiting, attend_to_all);
    HS_TRY(hs_grpc_prepare_sessions(grpc, err));
    for (hs_endpoint *each = network->endpoints; each < network->endpoints + network->endpoint_count;
         each++) {
        if (each->use == HS_FOR_GRPC) {
            each->accept = hs_grpc_accept;
            each->transport = grpc;
        }
    }
    return HS_OK;
}

void hs_grpc_begin_drain(hs_grpc *grpc)
{
    if (!grpc)
        return;
    grpc->is_draining = true;
    for (hs_grpc_connection *each = LIST_FIRST(&grpc->connections); each; each = LIST_NEXT(each, link)) {
        if (each->phase != HS_GRPC_CLOSING)
            hs_grpc_go_away(each);
        for (hs_grpc_call *call = LIST_FIRST(&each->calls); call; call = LIST_NEXT(call, link))
            hs_grpc_call_wake(call);
    }
}

void hs_grpc_stop(hs_grpc *grpc)
{
    if (!grpc)
        return;
    for (hs_grpc_connection *each = LIST_FIRST(&grpc->connections); each; each = LIST_NEXT(each, link))
        for (hs_grpc_call *call = LIST_FIRST(&each->calls); call; call = LIST_NEXT(call, link))
            hs_grpc_call_end(call, HS_HTTP_UNAVAILABLE, "the server stopped before the request had finished");
    attend_to_all(&grpc->before_waiting);
    while (!LIST_EMPTY(&grpc->connections))
        hs_grpc_close(LIST_FIRST(&grpc->connections));
    uv_close((uv_handle_t *)&grpc->before_waiting, NULL);
}

void hs_grpc_free(hs_grpc *grpc)
{
    if (!grpc)
        return;
    nghttp2_session_callbacks_del(grpc->callbacks);
    nghttp2_option_del(grpc->options);
    free(grpc);
}
