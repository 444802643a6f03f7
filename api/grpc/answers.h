/* answers.h - the types of the gRPC answers that are first made as the JSON of the same HTTP route. */
#ifndef HS_API_GRPC_ANSWERS_H
#define HS_API_GRPC_ANSWERS_H

#include "api/message.h"
#include "api/protobuf/schema.h"

extern const hs_pb_member hs_grpc_nothing[], hs_grpc_readiness[], hs_grpc_health[], hs_grpc_server_metadata[],
    hs_grpc_model_metadata[], hs_grpc_statistics[];
/* Each of these has one field, with an empty name. That field holds the whole of the JSON. */
extern const hs_pb_member hs_grpc_model_config[], hs_grpc_index[];

/* Replaces a JSON message with its wire form. An empty message stays empty. */
void hs_grpc_restate(hs_message *message, const hs_pb_member *type);

#endif
