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
    const hs_attachments *attachments = stream->message.attachments;
    const size_t sent = HS_MIN(position, attachments ? attachments->places[0] : body->length);

    for (; stream->released + RELEASED_BYTES <= sent; stream->released += RELEASED_BYTES)
        madvise(body->data + stream->released, RELEASED_BYTES, MADV_DONTNEED);
}

static ssize_t read_piece(void *context, uint64_t position, char *out, size_t most)
{
    struct stream *stream = context;
    const hs_string piece = hs_message_piece(&stream->message, position);

    release_before(stream, position);
    most = HS_MIN(most, piece.length);
    memcpy(out, piece.bytes, most);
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
    if (hs_message_length(message) >= HUGE_BYTES)
        return create_streamed(message);
    if (!message->attachments)
        return MHD_create_response_from_buffer(message->body.length, message->body.data,
                                               MHD_RESPMEM_PERSISTENT);

    struct MHD_IoVec pieces[HS_MAX_PIECES];
    unsigned count = 0;

    for (size_t position = 0; position < hs_message_length(message); position += pieces[count++].iov_len) {
        const hs_string piece = hs_message_piece(message, position);

        pieces[count] = (struct MHD_IoVec){piece.bytes, piece.length};
    }
    return MHD_create_response_from_iovec(pieces, count, NULL, NULL);
}
