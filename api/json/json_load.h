/* json_load.h - jansson's parser, made safe when memory runs out. Any thread may call it. */
#ifndef HS_API_JSON_LOAD_H
#define HS_API_JSON_LOAD_H

#include <jansson.h>

#include "hotshape/base.h"

/* Parses like json_loadb. With HS_INVALID, the message is jansson's own and `fault` says where parsing
 * stopped. On any failure *out is NULL. */
hs_status hs_json_load(const char *text, size_t length, size_t flags, json_t **out, json_error_t *fault,
                       hs_error *err);

#endif
