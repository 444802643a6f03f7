/* memo.h - memoizes jansson's parser for short JSON texts.
 *
 * Without its tensors and its id, a request is nearly always the same text as an earlier one. Parsing that
 * text again would take longer than running a small model.
 *
 * Ownership: a memo starts as {0}. The values in it are shared, and must not be changed.
 * Threads:   one thread at a time may use a memo and the values that it returned. */
#ifndef HS_API_MEMO_H
#define HS_API_MEMO_H

#include "api/json/json.h"
#include "api/json/json_load.h"

enum {
    HS_MEMO_SLOT_BITS = 6,
    HS_MEMO_LONGEST_TEXT = 2048,
};

typedef struct hs_memo {
    struct hs_memo_slot {
        hs_buffer text;
        json_t *value;
    } slots[1 << HS_MEMO_SLOT_BITS];
} hs_memo;

/* Parses like hs_json_load, or returns the cached value. `flags` must be the same in every call. `memo` may
 * be NULL. */
hs_status hs_memo_load(hs_memo *memo, const char *text, size_t length, size_t flags, json_t **out,
                       json_error_t *fault, hs_error *err);
void hs_memo_free(hs_memo *memo);

#endif
