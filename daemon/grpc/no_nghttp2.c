/* no_nghttp2.c - stands for the gRPC server in a build that lacks its library. */
#include "daemon/grpc/grpc.h"

hs_status hs_grpc_start(hs_network *network, hs_grpc_handler handler, hs_grpc_counts *counts, hs_grpc **out,
                        hs_error *err)
{
    (void)handler, (void)counts, (void)out;
    if (hs_network_serves(network, HS_FOR_GRPC))
        return hs_fail(err, HS_UNSUPPORTED,
                       "this build cannot serve gRPC; install libnghttp2-dev, and configure --with-grpc");
    return HS_OK;
}

void hs_grpc_begin_drain(hs_grpc *grpc)
{
    (void)grpc;
}

void hs_grpc_stop(hs_grpc *grpc)
{
    (void)grpc;
}

void hs_grpc_free(hs_grpc *grpc)
{
    (void)grpc;
}
