/* transaction.c - one request, from its headers to the last byte of its answer. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/http/headers.h"
#include "daemon/http/response.h"
#include "daemon/http/state.h"

enum {
    MAX_DISCARDED_BYTES = 1 << 30, /* of a refused body, in the hope of delivering the refusal */
};

/* An exchange, with what only this file needs of it. */
typedef struct hs_transaction {
    hs_exchange exchange;
    hs_http *http;
    hs_connection *connection;
    enum {
        RECEIVING,
        HANDLING,
        SUSPENDED,
        ANSWERED,
    } phase;
    bool refused_unread; /* the client may still be sending its body */
    bool is_chunked;
    size_t expected_bytes, received_bytes, discarded_bytes, reply_bytes;
    hs_reply reply;
} transaction;

/* Answering */

static void deliver(hs_exchange *exchange, hs_reply reply)
{
    transaction *t = (transaction *)exchange;

    if (t->phase == SUSPENDED) {
        MHD_resume_connection(t->connection->handle);
        hs_http_run_soon(t->http);
    }
    t->phase = ANSWERED;
    t->reply = reply;
    t->reply_bytes = hs_message_length(&reply.message);
    t->http->network->budget.bytes_in_flight += t->reply_bytes;
    hs_connection_allow_time(t->connection, 0);
}

/* Trailers cannot be checked as headers are, so nothing that follows them is taken for a request. */
static bool is_last_on_connection(const transaction *t)
{
    return t->http->network->is_leaving ||
           (t->is_chunked &&
            MHD_get_connection_values(t->connection->handle, MHD_FOOTER_KIND, NULL, NULL) > 0);
}

static enum MHD_Result send_reply(transaction *t)
{
    static char no_memory[] = "{\"error\":\"out of memory\"}";
    hs_reply reply = t->reply;

    if (reply.status == HS_HTTP_CLIENT_LEFT)
        return MHD_NO;
    if (reply.message.body.failed)
        reply = (hs_reply){.status = t->reply.status = HS_HTTP_UNAVAILABLE,
                           .message = {.content_type = HS_JSON_TYPE,
                                       .body = {.data = no_memory, .length = strlen(no_memory)}}};

    struct MHD_Response *response = hs_response_create(&reply.message);
    enum MHD_Result queued = MHD_NO;

    if (!response)
        return MHD_NO;
    if (hs_headers_write(response, &reply, t->exchange.ids->request, is_last_on_connection(t)))
        queued = MHD_queue_response(t->connection->handle, reply.status, response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result dispatch(transaction *t)
{
    if (t->phase < HANDLING) {
        if (t->http->stopped || t->connection->has_timed_out)
            return MHD_NO;
        t->phase = HANDLING;
        t->connection->is_receiving = false;
        t->connection->deadline_ms = UINT64_MAX;

        const bool had_body = t->exchange.body.length > 0;

        t->http->handler.handle(t->http->handler.context, &t->exchange);
        /* Suspended in the first call after a body, libmicrohttpd may resume by reading, and so drop a client
         * that has closed only its sending side. Left alone, it stops reading and soon calls again. */
        if (t->phase != ANSWERED && had_body)
            return MHD_YES;
    }
    if (t->phase == ANSWERED)
        return send_reply(t);
    t->phase = SUSPENDED;
    MHD_suspend_connection(t->connection->handle);
    hs_http_poll_hangups(t->http);
    return MHD_YES;
}

bool hs_transaction_is_waiting(const transaction *t)
{
    return t && (t->phase == HANDLING || t->phase == SUSPENDED);
}

void hs_transaction_give_up(transaction *t, hs_loss loss)
{
    hs_exchange_give_up(&t->exchange, loss);
}

/* Receiving */

static hs_status read_headers(transaction *t, const char *version, hs_framing *out, hs_error *err)
{
    hs_connection *connection = t->connection;
    hs_exchange *exchange = &t->exchange;
    hs_fields fields;
    const hs_status status = hs_fields_read(connection->handle, exchange->method, version, &fields, err);

    exchange->key = hs_bearer_key(fields.authorization);
    exchange->accepted_coding = hs_coding_preferred(fields.accept_encoding);
    connection->is_http_1_0 = strcmp(version, MHD_HTTP_VERSION_1_0) == 0;
    HS_TRY(status);
    HS_TRY(hs_headers_read_framing(&fields, connection->is_http_1_0, out, err));
    t->is_chunked = fields.transfer_encoding != NULL;
    exchange->is_foreign =
        connection->checks_hosts && hs_hosts_check(&t->http->hosts, fields.host, fields.origin, err) != HS_OK;
    return exchange->is_foreign ? err->status : HS_OK;
}

/* Whether the request goes on to its body, even if that is only thrown away. */
static bool begin_body(transaction *t, const char *version)
{
    const hs_http_handler *handler = &t->http->handler;
    hs_exchange *exchange = &t->exchange;
    hs_framing framing;

    exchange->fault = &t->connection->fault;
    if (read_headers(t, version, &framing, &t->connection->fault) != HS_OK)
        return false;

    const hs_body_verdict verdict =
        framing.has_body
            ? handler->screen(handler->context, exchange, framing.content_length, &t->connection->fault)
            : HS_READ_BODY;

    if (verdict == HS_READ_BODY &&
        hs_body_begin(&exchange->body, &t->http->network->budget, &framing, &t->connection->fault) != HS_OK)
        return false;
    t->expected_bytes = framing.content_length;
    exchange->fault = verdict == HS_DISCARD_BODY ? &t->connection->fault : NULL;
    return verdict != HS_REFUSE_BODY;
}

/* An answer at this point closes the connection, so only a body that we will not take gets one. */
static enum MHD_Result receive_headers(transaction *t, const char *version)
{
    t->refused_unread = !begin_body(t, version);
    return t->refused_unread ? dispatch(t) : MHD_YES;
}

/* No answer can be given in mid-body, so the rest of a refused one is thrown away first. */
static enum MHD_Result receive_piece(transaction *t, const char *bytes, size_t length)
{
    hs_exchange *exchange = &t->exchange;

    t->received_bytes += length;
    if (exchange->fault) {
        t->discarded_bytes += length;
    } else if (hs_body_append(&exchange->body, bytes, length, &t->connection->fault) != HS_OK) {
        hs_explain_memory(t->http->config, &t->connection->fault);
        exchange->fault = &t->connection->fault;
        hs_body_free(&exchange->body);
    }
    if (t->discarded_bytes > MAX_DISCARDED_BYTES || t->connection->has_timed_out)
        return MHD_NO;
    hs_connection_take_turn(t->connection, t->expected_bytes - HS_MIN(t->received_bytes, t->expected_bytes));
    return MHD_YES;
}

static const char *header(const hs_connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection->handle, MHD_HEADER_KIND, name);
}

static transaction *begin(hs_connection *connection, const char *method, const char *path)
{
    transaction *t = connection ? malloc(sizeof *t) : NULL;

    if (!t)
        return NULL;

    hs_http *http = connection->frontend->http;

    *t = (transaction){
        .exchange = {.method = method,
                     .path = path,
                     .is_for_monitoring = connection->frontend->kind == HS_MONITOR_FRONTEND,
                     .during_drain = http->draining,
                     .ids = &connection->ids,
                     .deliver = deliver,
                     .responder = hs_exchange_responder()},
        .http = http,
        .connection = connection,
    };
    hs_read_request_id(header(connection, HS_REQUEST_ID_HEADER), &connection->ids);
    hs_network_name_request(http->network, &connection->ids);
    if (http->config->access_log.is_on) {
        hs_read_traceparent(header(connection, "traceparent"), &connection->ids);
        snprintf(connection->logged_method, sizeof connection->logged_method, "%s", method);
        snprintf(connection->logged_path, sizeof connection->logged_path, "%s", path);
    }
    http->network->http_requests++;
    connection->was_probed = false;
    return connection->transaction = t;
}

/* Called for the headers, for each piece of the body, at its end, and again after a suspension. */
enum MHD_Result hs_transaction_advance(void *frontend, struct MHD_Connection *handle, const char *path,
                                       const char *method, const char *version, const char *bytes,
                                       size_t *length, void **state)
{
    size_t piece_length = *length;

    (void)frontend;
    if (!*state) {
        *state = begin(hs_connection_of(handle), method, path);
        return *state ? receive_headers(*state, version) : MHD_NO;
    }
    *length = 0;
    return piece_length > 0 ? receive_piece(*state, bytes, piece_length) : dispatch(*state);
}

/* Ending */

static void log_access(const transaction *t)
{
    const struct sockaddr *address =
        MHD_get_connection_info(t->connection->handle, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    const hs_http_status unanswered =
        t->connection->has_timed_out ? HS_HTTP_SLOW_SENDER : HS_HTTP_CLIENT_LEFT;

    hs_log_access(&(hs_access){.request_id = t->exchange.ids->request,
                               .trace_id = t->exchange.ids->trace,
                               .peer = hs_peer_name_of(address).text,
                               .method = t->connection->logged_method,
                               .path = t->connection->logged_path,
                               .status = (int)(t->phase == ANSWERED ? t->reply.status : unanswered),
                               .received_bytes = t->received_bytes,
                               .sent_bytes = t->reply_bytes,
                               .ns = hs_now_ns() - t->exchange.responder.began_ns});
}

void hs_transaction_end(void *frontend, struct MHD_Connection *handle, void **state,
                        enum MHD_RequestTerminationCode reason)
{
    transaction *t = *state;

    (void)frontend, (void)handle;
    if (!t)
        return;

    hs_http *http = t->http;
    hs_connection *connection = t->connection;

    if (hs_transaction_is_waiting(t))
        hs_transaction_give_up(t, HS_CLIENT_LEFT);
    if (t->refused_unread && reason == MHD_REQUEST_TERMINATED_COMPLETED_OK) {
        int copy = fcntl(connection->fd, F_DUPFD_CLOEXEC, 0);

        if (copy >= 0)
            hs_linger(&http->network->lingering, http->network->loop, copy);
    }
    if (http->config->access_log.is_on)
        log_access(t);
    connection->transaction = NULL;
    hs_connection_allow_time(connection, http->config->idle_timeout_seconds);
    http->network->http_requests--;
    http->network->budget.bytes_in_flight -= t->reply_bytes;
    hs_message_free(&t->reply.message);
    hs_body_free(&t->exchange.body);
    free(t);
    *state = NULL;
}
