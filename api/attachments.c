#include "api/attachments.h"

#include <stdlib.h>

size_t hs_reply_length(const hs_reply *reply)
{
    size_t length = reply->body.length;

    for (int i = 0; reply->attachments && i < reply->attachments->count; i++)
        length += hs_tensor_bytes(reply->attachments->sent[i]);
    return length;
}

void hs_reply_free(hs_reply *reply)
{
    if (reply->attachments)
        hs_tensor_list_free(&reply->attachments->outputs);
    free(reply->attachments);
    reply->attachments = NULL;
    hs_buffer_free(&reply->body);
}
