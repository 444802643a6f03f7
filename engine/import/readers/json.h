/* json.h - a small JSON reader for the text in and beside model files, such as the pytree specs of an
 * ExecuTorch program and the header of a safetensors file. */
#ifndef HS_IMPORT_READERS_JSON_H
#define HS_IMPORT_READERS_JSON_H

#include "engine/base/file.h"
#include "engine/base/zone.h"

typedef enum hs_embedded_json_kind {
    HS_EMBEDDED_JSON_WORD, /* a number, true, false or null */
    HS_EMBEDDED_JSON_STRING,
    HS_EMBEDDED_JSON_ARRAY,
    HS_EMBEDDED_JSON_OBJECT,
} hs_embedded_json_kind;

typedef struct hs_embedded_json {
    hs_embedded_json_kind kind;
    const char *key;  /* in an object */
    const char *text; /* a word as it is written, or a string's content; otherwise empty */
    int count;
    struct hs_embedded_json *first, *next;
} hs_embedded_json;

/* Parses `size` bytes into a tree in `zone`. Returns HS_INVALID if the text is not JSON, nests deeper than
 * `max_depth`, or has a zero in a string. The caller words the error, from the offset in *out_stopped_at. */
hs_status hs_embedded_json_parse(const char *text, size_t size, int max_depth, hs_zone *zone,
                                 const hs_embedded_json **out, size_t *out_stopped_at);
/* NULL if `object` is not one, or has no such member. If a key is repeated, the last counts, as in Python. */
const hs_embedded_json *hs_embedded_json_member(const hs_embedded_json *object, const char *key);

/* Parses a whole JSON file, whose root must be an object. It may have a byte order mark, and space at its
 * end. */
hs_status hs_embedded_json_parse_object(const char *text, size_t size, hs_zone *zone,
                                        const hs_embedded_json **out, hs_error *err);
/* Reads and parses `size` bytes of a file in that way. */
hs_status hs_embedded_json_read_object(const hs_file *file, size_t offset, size_t size, hs_zone *zone,
                                       const hs_embedded_json **out, hs_error *err);
/* Whether the value, which may be NULL, is a whole number that is not negative. */
bool hs_embedded_json_count(const hs_embedded_json *value, int64_t *out);

#endif
