#include "daemon/http/response.h"

#include <stdlib.h>
#include <sys/mman.h>

/* One send() lasts for as long as the client keeps reading, and one free() for as long as there are pages. So
 * a huge answer is sent a piece at each turn of the loop, and its pages are given up as it goes. */
enum {
    HUGE_BYTES = 16 << 20,
    PIECE_BYTES = 256 << 10,
    RELEASED_BYTES = 2 << 20, /* at a time; a multiple of any page size */
};

struct stream {
    hs_message message;
    size_t released; /* the offset in the body of the first page that is still held */
};

static void release_before(struct stream *stream, size_t position)
{
    const hs_buffer *body = &stream->message.body;

    for (; stream->released + RELEASED_BYTES <= HS_MIN(position, body->length);
         stream->released += RELEASED_BYTES)
        madvise(body->data + stream->released, RELEASED_BYTES, MADV_DONTNEED);
}

static ssize_t read_piece(void *context, uint64_t position, char *out, size_t most)
{
    struct stream *stream = context;
    const hs_attachments *attachments = stream->message.attachments;
    const char *bytes = stream->message.body.data;
    size_t length = stream->message.body.length;

    release_before(stream, position);
    for (int i = 0; attachments && i < attachments->count && position >= length; i++) {
        position -= length;
        bytes = attachments->sent[i]->data;
        length = hs_tensor_bytes(attachments->sent[i]);
    }
    most = HS_MIN(most, length - position);
    memcpy(out, bytes + position, most);
    return (ssize_t)most;
}

static struct MHD_Response *create_streamed(const hs_message *message)
{
    struct stream *stream = malloc(sizeof *stream);

    if (!stream)
        return NULL;
    *stream =
        (struct stream){.message = *message, .released = -(uintptr_t)message->body.data % RELEASED_BYTES};

    struct MHD_Response *response =
        MHD_create_response_from_callback(hs_message_length(message), PIECE_BYTES, read_piece, stream, free);

    if (!response)
        free(stream);
    return response;
}

struct MHD_Response *hs_response_create(const hs_message *message)
{
    const hs_attachments *attachments = message->attachments;

    if (hs_message_length(message) >= HUGE_BYTES)
        return create_streamed(message);
    if (!attachments)
        return MHD_create_response_from_buffer(message->body.length, message->body.data,
                                               MHD_RESPMEM_PERSISTENT);

    struct MHD_IoVec pieces[1 + HS_MAX_ATTACHMENTS] = {{message->body.data, message->body.length}};

    for (int i = 0; i < attachments->count; i++)
        pieces[1 + i] = (struct MHD_IoVec){attachments->sent[i]->data, hs_tensor_bytes(attachments->sent[i])};
    return MHD_create_response_from_iovec(pieces, 1 + (unsigned)attachments->count, NULL, NULL);
}
