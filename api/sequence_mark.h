/* sequence_mark.h - Triton's parameters that make a request a part of a sequence. */
#ifndef HS_API_SEQUENCE_MARK_H
#define HS_API_SEQUENCE_MARK_H

#include "api/json/json.h"

enum {
    HS_MAX_SEQUENCE_ID = 128 /* bytes of a string, as in Triton */
};

/* A number and a string are never the same id. With neither, the request is in no sequence. */
typedef struct hs_sequence_mark {
    uint64_t number;
    size_t length;
    char text[HS_MAX_SEQUENCE_ID];
    bool starts, ends;
} hs_sequence_mark;

static inline bool hs_has_sequence_id(const hs_sequence_mark *mark)
{
    return mark->number != 0 || mark->length > 0;
}

/* Whether `parameters`, which may be NULL, has any of them. This refuses nothing. */
bool hs_names_sequence(const json_t *parameters);
/* An integer's bits are taken as a UINT64. */
hs_status hs_sequence_mark_read(const json_t *parameters, hs_sequence_mark *out, hs_error *err);
/* Sets a message that starts with the sequence's name and goes on with `format`. */
hs_status hs_blame_sequence(const hs_sequence_mark *mark, hs_status status, hs_error *err, const char *format,
                            ...) HS_PRINTF(4, 5);

#endif
