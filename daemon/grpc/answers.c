/* answers.c - keeps a call's messages until they are answered, and sends the answers and the call's status.
 */
#include "api/grpc/answers.h"

#include <stdlib.h>

#include "api/grpc/codec.h"
#include "daemon/grpc/state.h"

enum {
    FRAME_HEADER_BYTES = 9,
};

static void log_access(hs_grpc_call *call, hs_access access)
{
    call->has_logged = true;
    if (!call->connection->grpc->network->config->access_log.is_on)
        return;
    access.request_id = call->ids.request;
    access.trace_id = call->ids.trace;
    access.peer = call->connection->peer.text;
    access.method = "POST";
    access.path = call->path;
    access.grpc_status = hs_grpc_code_names[hs_grpc_code_of((hs_http_status)access.status)];
    hs_log_access(&access);
}

/* Messages */

/* Only an error about one request leaves a stream open. */
static bool is_reported_in_stream(const hs_grpc_message *message, hs_http_status status)
{
    return message->request.method->kind == HS_GRPC_STREAM && !message->call->ends_at_error &&
           !message->ends_call && status != HS_HTTP_NO_CREDENTIALS;
}

static void restate(hs_grpc_message *message, hs_reply *reply)
{
    const hs_grpc_request *request = &message->request;

    if (reply->status == HS_HTTP_OK && request->method->answer)
        hs_grpc_restate(&reply->message, request->method->answer);
    if (reply->message.body.failed)
        reply->status = HS_HTTP_UNAVAILABLE;
    if (reply->status == HS_HTTP_OK)
        return;
    message->ends_call = !is_reported_in_stream(message, reply->status);
    if (message->ends_call)
        return;

    json_t *text = hs_message_error_text(&reply->message);

    hs_message_free(&reply->message);
    reply->message = hs_grpc_stream_error(text ? json_string_value(text) : "out of memory", request->id);
    message->ends_call = reply->message.body.failed;
    if (message->ends_call)
        reply->status = HS_HTTP_UNAVAILABLE;
    json_decref(text);
}

static void deliver(hs_exchange *exchange, hs_reply reply)
{
    hs_grpc_message *message = HS_CONTAINER_OF(exchange, hs_grpc_message, request.exchange);
    hs_grpc_call *call = message->call;

    restate(message, &reply);
    if (call->unplaced == message)
        call->unplaced = NULL;
    message->is_answered = true;
    message->reply = reply;
    message->reply_bytes = message->ends_call ? 0 : hs_message_length(&reply.message);
    call->held_bytes += message->reply_bytes;
    call->reader.budget->bytes_in_flight += message->reply_bytes;
    hs_grpc_call_wake(call);
}

hs_grpc_message *hs_grpc_message_add(hs_grpc_call *call)
{
    hs_grpc_message *message = malloc(sizeof *message);

    if (!message) {
        hs_grpc_call_end(call, HS_HTTP_UNAVAILABLE, "out of memory");
        return NULL;
    }
    *message = (hs_grpc_message){.request = {.exchange = {.responder = hs_exchange_responder(),
                                                          .deliver = deliver,
                                                          .method = "POST",
                                                          .path = call->path,
                                                          .key = call->key,
                                                          .ids = &call->ids,
                                                          .accepted_coding = call->reader.coding},
                                             .method = call->method},
                                 .call = call};
    if (call->method->kind == HS_GRPC_UNARY)
        message->request.exchange.responder.began_ns = call->began_ns;
    STAILQ_INSERT_TAIL(&call->messages, message, link);
    call->message_count++;
    call->idle_since_ms = 0;
    return message;
}

static void free_first(hs_grpc_call *call)
{
    hs_grpc_message *message = STAILQ_FIRST(&call->messages);

    STAILQ_REMOVE_HEAD(&call->messages, link);
    call->message_count--;
    call->held_bytes -= message->received_bytes + message->reply_bytes;
    call->reader.budget->bytes_in_flight -= message->reply_bytes;
    call->sent_bytes = 0;
    call->sending_since_ms = 0;
    hs_message_free(&message->reply.message);
    hs_body_free(&message->request.exchange.body);
    json_decref(message->request.id);
    free(message);
}

static void retire_first(hs_grpc_call *call, hs_http_status status)
{
    const hs_grpc_message *message = STAILQ_FIRST(&call->messages);

    log_access(call,
               (hs_access){.status = (int)status,
                           .received_bytes = message->received_bytes,
                           .sent_bytes = call->sent_bytes - HS_MIN(call->sent_bytes, HS_GRPC_PREFIX_BYTES),
                           .ns = hs_now_ns() - message->request.exchange.responder.began_ns});
    free_first(call);
}

void hs_grpc_drop_messages(hs_grpc_call *call, hs_http_status status)
{
    const hs_loss loss = status == HS_HTTP_DEADLINE      ? HS_DEADLINE_PASSED
                         : status == HS_HTTP_UNAVAILABLE ? HS_SERVER_STOPPED
                                                         : HS_CLIENT_LEFT;

    for (hs_grpc_message *message; (message = STAILQ_FIRST(&call->messages));) {
        message->ends_call = true;
        if (!message->is_answered)
            hs_exchange_give_up(&message->request.exchange, loss);
        retire_first(call, status);
    }
    if (!call->has_logged)
        log_access(call, (hs_access){.status = (int)status, .ns = hs_now_ns() - call->began_ns});
}

/* Headers */

static nghttp2_nv field(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value),
                        NGHTTP2_NV_FLAG_NO_COPY_NAME};
}

/* Returns how many there are. */
static size_t first_fields(const hs_grpc_call *call, hs_http_status status, nghttp2_nv *out)
{
    size_t count = 0;

    /* Whatever is not gRPC must not take the answer for a success. */
    out[count++] = field(":status", status == HS_HTTP_WRONG_TYPE     ? "415"
                                    : status == HS_HTTP_WRONG_METHOD ? "405"
                                                                     : "200");
    out[count++] = field("content-type", "application/grpc");
    out[count++] = field("grpc-accept-encoding", "identity,deflate,gzip");
    out[count] = field("x-request-id", call->ids.request);
    out[count++].flags |= NGHTTP2_NV_FLAG_NO_INDEX;
    if (call->reader.coding != HS_IDENTITY)
        out[count++] = field("grpc-encoding", hs_coding_name(call->reader.coding));
    return count;
}

void hs_grpc_call_end(hs_grpc_call *call, hs_http_status status, const char *reason)
{
    hs_grpc_connection *connection = call->connection;
    nghttp2_nv fields[7];
    size_t count = call->has_sent_headers ? 0 : first_fields(call, status, fields);
    hs_grpc_reason encoded;
    char digits[8] = "0";

    if (call->has_ended)
        return;
    call->has_ended = call->takes_no_more = true;
    call->code = hs_grpc_code_of(status);
    if (call->code != HS_GRPC_OK)
        snprintf(digits, sizeof digits, "%d", call->code);
    fields[count++] = field("grpc-status", digits);
    if (reason) {
        encoded = hs_grpc_encode_reason(reason);
        fields[count] = field("grpc-message", encoded.text);
        fields[count++].flags |= NGHTTP2_NV_FLAG_NO_INDEX;
    }
    /* No status can follow a part of a message. */
    hs_grpc_check(connection,
                  call->sent_bytes > 0
                      ? nghttp2_submit_rst_stream(connection->session, 0, call->id, NGHTTP2_CANCEL)
                  : call->has_sent_headers
                      ? nghttp2_submit_trailer(connection->session, call->id, fields, count)
                      : nghttp2_submit_response(connection->session, call->id, fields, count, NULL));
    hs_grpc_drop_messages(call, status);
    hs_body_free(&call->reader.message);
    hs_grpc_wake(connection);
}

/* Data */

static hs_grpc_message *next_to_send(const hs_grpc_call *call)
{
    hs_grpc_message *message = STAILQ_FIRST(&call->messages);

    return message && message->is_answered && !message->ends_call ? message : NULL;
}

/* nghttp2 sets the type, so `buffer` cannot be const. */
/* NOLINTNEXTLINE(readability-non-const-parameter) */
static ssize_t measure_answer(nghttp2_session *session, int32_t id, uint8_t *buffer, size_t most,
                              uint32_t *flags, nghttp2_data_source *source, void *connection)
{
    const hs_grpc_call *call = source->ptr;
    const hs_grpc_message *message = next_to_send(call);

    (void)session, (void)id, (void)buffer, (void)connection;
    if (!message)
        return NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    return (ssize_t)HS_MIN(most, HS_GRPC_PREFIX_BYTES + message->reply_bytes - call->sent_bytes);
}

int hs_grpc_send_answer(nghttp2_session *session, nghttp2_frame *frame, const uint8_t *header, size_t length,
                        nghttp2_data_source *source, void *connection)
{
    hs_grpc_call *call = source->ptr;
    const hs_grpc_message *message = STAILQ_FIRST(&call->messages);
    const hs_message *answer = &message->reply.message;
    const size_t bytes = message->reply_bytes, end = call->sent_bytes + length;
    const char prefix[HS_GRPC_PREFIX_BYTES] = {(char)(answer->coding != HS_IDENTITY), (char)(bytes >> 24),
                                               (char)(bytes >> 16), (char)(bytes >> 8), (char)bytes};
    struct iovec pieces[3 + HS_MAX_PIECES];
    int count = 1;

    (void)session, (void)frame;
    pieces[count++] = (struct iovec){(void *)header, FRAME_HEADER_BYTES};
    while (call->sent_bytes < end) {
        const size_t at = call->sent_bytes;
        const hs_string piece = at < sizeof prefix ? (hs_string){prefix + at, sizeof prefix - at}
                                                   : hs_message_piece(answer, at - sizeof prefix);

        pieces[count] = (struct iovec){(void *)piece.bytes, HS_MIN(piece.length, end - at)};
        call->sent_bytes += pieces[count++].iov_len;
    }

    const bool is_enough = hs_grpc_write(connection, pieces, count);

    if (end == sizeof prefix + bytes) {
        retire_first(call, message->reply.status);
        hs_grpc_call_wake(call);
    }
    return is_enough ? NGHTTP2_ERR_PAUSE : 0;
}

/* Notes the answer of a watch, unless it is the same as the last. */
static bool is_news(hs_grpc_call *call, const hs_buffer *answer)
{
    char seen[sizeof call->watched] = {1};

    if (answer->length > 0)
        memcpy(seen + 1, answer->data, HS_MIN(answer->length, sizeof seen - 1));
    if (memcmp(seen, call->watched, sizeof seen) == 0)
        return false;
    memcpy(call->watched, seen, sizeof seen);
    return true;
}

void hs_grpc_offer_answer(hs_grpc_call *call)
{
    hs_grpc_connection *connection = call->connection;
    const hs_grpc_message *message = STAILQ_FIRST(&call->messages);
    nghttp2_nv fields[5];

    if (!message || !message->is_answered || call->sending_since_ms)
        return;
    if (message->ends_call) {
        json_t *text = hs_message_error_text(&message->reply.message);

        hs_grpc_call_end(call, message->reply.status, text ? json_string_value(text) : "out of memory");
        json_decref(text);
        return;
    }
    if (call->method->kind == HS_GRPC_WATCH && !is_news(call, &message->reply.message.body)) {
        free_first(call);
        return;
    }
    call->sending_since_ms = hs_grpc_now_ms(connection);
    if (call->has_sent_headers) {
        hs_grpc_check(connection, nghttp2_session_resume_data(connection->session, call->id));
        return;
    }
    call->has_sent_headers = true;
    hs_grpc_check(connection,
                  nghttp2_submit_response(
                      connection->session, call->id, fields, first_fields(call, HS_HTTP_OK, fields),
                      &(nghttp2_data_provider){.source.ptr = call, .read_callback = measure_answer}));
}
