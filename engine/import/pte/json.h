/* json.h - just enough of a JSON reader for the specs that say how a method's inputs and outputs nest. */
#ifndef HS_IMPORT_PTE_JSON_H
#define HS_IMPORT_PTE_JSON_H

#include "engine/base/pool.h"
#include "engine/import/pte/flatbuffer.h"

typedef enum hs_spec_kind {
    HS_SPEC_WORD, /* a number, true, false or null */
    HS_SPEC_STRING,
    HS_SPEC_ARRAY,
    HS_SPEC_OBJECT,
} hs_spec_kind;

typedef struct hs_spec_json {
    hs_spec_kind kind;
    const char *key;  /* in an object */
    const char *text; /* a word as it is written, or a string's content; otherwise empty */
    int count;
    struct hs_spec_json *first, *next;
} hs_spec_json;

/* Everything goes in `pool`. A string may not hold a zero. */
hs_status hs_spec_parse_json(hs_fb_text text, hs_pool *pool, const hs_spec_json **out, hs_error *err);
/* NULL if `object` is not one, or has no such member. */
const hs_spec_json *hs_spec_member(const hs_spec_json *object, const char *key);

#endif
