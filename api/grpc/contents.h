/* contents.h - reads a tensor's typed contents, which clients that were generated from the protocol's file
 * often send in place of raw bytes. Any thread may call it. */
#ifndef HS_API_GRPC_CONTENTS_H
#define HS_API_GRPC_CONTENTS_H

#include "api/request.h"
#include "hotshape/protobuf.h"

/* Fills an input that has its type and shape. The values are copied. */
hs_status hs_grpc_read_contents(hs_request *request, const hs_served_port *port, int index, hs_pb contents,
                                hs_error *err);

#endif
