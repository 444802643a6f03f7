/* schema.h - describes Protocol Buffers messages, so that their text and wire forms can be had as JSON.
 *
 * In that JSON a field has its own name, an enum is its name, a map is an object, and a number is a number.
 * A number that JSON cannot hold, such as infinity, is a string. Any thread may call these. */
#ifndef HS_API_PROTOBUF_SCHEMA_H
#define HS_API_PROTOBUF_SCHEMA_H

#include "api/json/json.h"

typedef enum hs_pb_kind {
    HS_PB_BOOL,
    HS_PB_INT32,
    HS_PB_INT64,
    HS_PB_UINT32,
    HS_PB_UINT64,
    HS_PB_FLOAT,
    HS_PB_DOUBLE,
    HS_PB_STRING,
    HS_PB_ENUM,
    HS_PB_MESSAGE,
    HS_PB_MAP,
} hs_pb_kind;

/* One field. A message's type is an array of these that ends with {0}, and no type may contain itself. */
typedef struct hs_pb_member {
    const char *name;
    int number;
    hs_pb_kind kind;
    const struct hs_pb_member *type; /* of a message; for a map, its key and its value */
    const char *const *values;       /* of an enum, from 0 up, ending with NULL */
    bool is_repeated;
    bool is_choice; /* it is in the message's oneof */
} hs_pb_member;

#define HS_PB_TYPE(...) ((const hs_pb_member[]){__VA_ARGS__, {0}})

/* Parses the text format. Messages give the line and column. *out is a new reference, or NULL on failure. */
hs_status hs_pb_parse_text(const hs_pb_member *type, const char *text, size_t length, json_t **out,
                           hs_error *err);
/* Appends the wire form of an object. Keys that the type lacks are left out. */
void hs_pb_write_json(hs_buffer *out, const hs_pb_member *type, json_t *object);

#endif
