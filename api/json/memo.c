#include "api/json/memo.h"

#include <string.h>

/* Texts that collide only take each other's place. */
static size_t slot_for(const char *text, size_t length)
{
    const uint64_t scramble = 0x9e3779b97f4a7c15;
    uint64_t hash = length, word;
    size_t at = 0;

    for (; length - at >= sizeof word; at += sizeof word) {
        memcpy(&word, text + at, sizeof word);
        hash = (hash ^ word) * scramble;
    }
    for (; at < length; at++)
        hash = (hash ^ (unsigned char)text[at]) * scramble;
    return hash >> (64 - HS_MEMO_SLOT_BITS);
}

static void forget(struct hs_memo_slot *slot)
{
    hs_buffer_free(&slot->text);
    json_decref(slot->value);
    slot->value = NULL;
}

hs_status hs_memo_load(hs_memo *memo, const char *text, size_t length, size_t flags, json_t **out,
                       json_error_t *fault, hs_error *err)
{
    if (!memo || length > HS_MEMO_LONGEST_TEXT)
        return hs_json_load(text, length, flags, out, fault, err);

    struct hs_memo_slot *slot = &memo->slots[slot_for(text, length)];

    if (slot->value && slot->text.length == length && memcmp(slot->text.data, text, length) == 0) {
        *out = json_incref(slot->value);
        return HS_OK;
    }
    HS_TRY(hs_json_load(text, length, flags, out, fault, err));
    forget(slot);
    hs_buffer_append(&slot->text, text, length);
    slot->value = slot->text.failed ? NULL : json_incref(*out);
    return HS_OK;
}

void hs_memo_free(hs_memo *memo)
{
    for (size_t i = 0; i < HS_COUNT_OF(memo->slots); i++)
        forget(&memo->slots[i]);
}
