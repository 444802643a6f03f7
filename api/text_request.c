#include "api/text_request.h"

#include <stdalign.h>
#include <stdlib.h>

typedef struct hs_text_block {
    struct hs_text_block *next;
    alignas(max_align_t) char data[];
} hs_text_block;

void *hs_text_request_allocate(hs_text_request *request, size_t count, size_t size)
{
    size_t bytes;

    if (__builtin_mul_overflow(count, size, &bytes) ||
        __builtin_add_overflow(bytes, sizeof(hs_text_block), &bytes) || !hs_memory_take(bytes))
        return NULL;

    hs_text_block *block = malloc(bytes);

    if (!block) {
        hs_memory_give(bytes);
        return NULL;
    }
    block->next = request->blocks;
    request->blocks = block;
    request->bytes += bytes;
    return block->data;
}

hs_status hs_text_blame(const hs_text_request *request, size_t index, hs_error *err)
{
    const char *key = request->inputs_key ? request->inputs_key : "inputs";

    if (request->form.is_similarity && request->action == HS_TEXT_EMBED && index + 1 == request->count)
        return hs_error_prefix(err, "the source sentence");
    return request->form.is_single ? hs_error_prefix(err, "%s", key)
                                   : hs_error_prefix(err, "%s[%zu]", key, index);
}

void hs_text_request_free(hs_text_request *request)
{
    for (hs_text_block *block = request->blocks, *next; block; block = next) {
        next = block->next;
        free(block);
    }
    hs_memory_give(request->bytes);
    *request = (hs_text_request){0};
}
