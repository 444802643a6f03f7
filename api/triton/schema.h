/* schema.h - the type of Triton's model configuration, which config.pbtxt holds and ModelConfig returns. */
#ifndef HS_API_TRITON_SCHEMA_H
#define HS_API_TRITON_SCHEMA_H

#include "api/protobuf/schema.h"

extern const hs_pb_member hs_triton_config_type[];

#endif
