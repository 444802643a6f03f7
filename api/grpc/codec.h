/* codec.h - the Open Inference Protocol's messages in gRPC, with Triton's classification and streams.
 *
 * Raw inputs point into the message unless they are misaligned, so the message must outlive the request.
 * Answers are always raw, as Triton's are, since tritonclient reads no others. */
#ifndef HS_API_GRPC_CODEC_H
#define HS_API_GRPC_CODEC_H

#include "api/codec.h"

/* For ModelInfer, and for ModelStreamInfer. Their errors are those of hs_message_error. */
extern const hs_codec hs_grpc_codec, hs_grpc_stream_codec;

hs_status hs_grpc_decode(hs_request *request, const hs_model_metadata *model, hs_request_body body,
                         hs_error *err);
hs_status hs_grpc_read_request_parameters(hs_request_body body, json_t **out, hs_error *err);
/* Makes the message by which a stream reports an error and goes on. `id` is a string, or NULL. */
hs_message hs_grpc_stream_error(const char *text, const json_t *id);

#endif
