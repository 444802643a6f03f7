/* call.c - one call, from its headers until its stream closes. It hands each message to the handler. */
#include <stdlib.h>

#include "daemon/grpc/state.h"

enum {
    /* A stream takes no further message while this many are unanswered or unsent, or hold this much. Its
     * bytes then wait in the backlog, and flow control stops the client. */
    MOST_OPEN_MESSAGES = 64,
    MOST_HELD_BYTES = 16 << 20,

    CALL_MEMORY = 2 << 10,
    UNCOUNTED_CALLS = 16, /* the connection has paid for these, so health checks get through a full budget */
    WATCH_MS = 250,
    LAST_CALL_MS = 1000, /* for a stream that is idle when the server stops */
    /* The client's clock began before ours, so it gives up this much sooner, and a little more. */
    DEADLINE_SLACK_MS = 20,
    HEADER_OVERHEAD = 32, /* as HTTP/2 counts a header's size */
};

static const hs_config *config_of(const hs_grpc_call *call)
{
    return call->connection->grpc->network->config;
}

hs_grpc_call *hs_grpc_call_open(hs_grpc_connection *connection, int32_t id)
{
    const bool is_budgeted = connection->call_count >= UNCOUNTED_CALLS;

    if (is_budgeted && !hs_memory_take(CALL_MEMORY))
        return NULL;

    hs_grpc_call *call = malloc(sizeof *call);

    if (!call) {
        hs_memory_give(is_budgeted ? CALL_MEMORY : 0);
        return NULL;
    }
    *call = (hs_grpc_call){.connection = connection,
                           .id = id,
                           .is_budgeted = is_budgeted,
                           .began_ns = hs_now_ns(),
                           .reader = {.budget = &connection->grpc->network->budget},
                           .backlog = {.is_budgeted = true},
                           .receiving_since_ms = hs_grpc_now_ms(connection)};
    STAILQ_INIT(&call->messages);
    LIST_INSERT_HEAD(&connection->calls, call, link);
    connection->call_count++;
    connection->idle_since_ms = 0;
    connection->grpc->counts->open_calls++;
    hs_grpc_call_wake(call);
    return call;
}

static void free_backlog(hs_grpc_call *call)
{
    call->reader.budget->bytes_in_flight -= call->backlog.length;
    hs_buffer_free(&call->backlog);
    call->backlog = (hs_buffer){.is_budgeted = true};
    call->backlog_taken = 0;
}

void hs_grpc_call_close(hs_grpc_call *call)
{
    hs_grpc_connection *connection = call->connection;
    hs_grpc_counts *counts = connection->grpc->counts;
    const bool is_late =
        call->deadline_ms && hs_grpc_now_ms(connection) + DEADLINE_SLACK_MS >= call->deadline_ms;
    const hs_http_status status = is_late ? HS_HTTP_DEADLINE : HS_HTTP_CLIENT_LEFT;

    hs_grpc_drop_messages(call, status);
    counts->ended_calls[call->has_ended ? call->code : hs_grpc_code_of(status)]++;
    counts->open_calls--;
    if (call->is_woken)
        TAILQ_REMOVE(&connection->woken_calls, call, woken_link);
    LIST_REMOVE(call, link);
    if (--connection->call_count == 0)
        connection->idle_since_ms = hs_grpc_now_ms(connection);
    hs_memory_give(call->is_budgeted ? CALL_MEMORY : 0);
    hs_body_free(&call->reader.message);
    free_backlog(call);
    free(call->key);
    free(call);
}

void hs_grpc_call_wake(hs_grpc_call *call)
{
    if (!call->is_woken)
        TAILQ_INSERT_TAIL(&call->connection->woken_calls, call, woken_link);
    call->is_woken = true;
    hs_grpc_wake(call->connection);
}

/* Handling */

static void on_submitted(hs_responder *responder)
{
    hs_grpc_call *call = HS_CONTAINER_OF(responder, hs_grpc_message, request.exchange.responder)->call;

    call->unplaced = NULL;
    hs_grpc_call_wake(call);
}

/* Takes the body. With a `fault`, the request is only there to be refused, and ends the call. */
static void dispatch(hs_grpc_call *call, hs_body *body, const hs_error *fault)
{
    const hs_grpc_handler *handler = &call->connection->grpc->handler;
    hs_grpc_message *message = hs_grpc_message_add(call);

    if (!message)
        return;
    message->request.exchange.body = *body;
    message->request.exchange.fault = fault;
    message->ends_call = fault != NULL;
    message->received_bytes = body->length > 0 ? call->reader.length : 0;
    call->held_bytes += message->received_bytes;
    *body = (hs_body){0};
    if (call->method->kind == HS_GRPC_STREAM) {
        call->unplaced = message;
        message->request.exchange.responder.on_submitted = on_submitted;
    }
    handler->handle(handler->context, &message->request);
    message->request.exchange.fault = NULL;
}

/* The answers before it are still sent. */
static void refuse(hs_grpc_call *call, hs_error *fault)
{
    call->takes_no_more = true;
    call->receiving_since_ms = 0;
    hs_explain_memory(config_of(call), fault);
    hs_body_free(&call->reader.message);
    dispatch(call, &(hs_body){0}, fault);
}

static void refuse_as(hs_grpc_call *call, hs_status status, const char *reason)
{
    hs_error fault;

    hs_error_set(&fault, status, "%s", reason);
    refuse(call, &fault);
}

/* The handler only borrows the message. */
static void watch(hs_grpc_call *call)
{
    const hs_grpc_handler *handler = &call->connection->grpc->handler;
    hs_grpc_message *message = call->message_count == 0 ? hs_grpc_message_add(call) : NULL;

    call->next_watch_ms = hs_grpc_now_ms(call->connection) + WATCH_MS;
    if (!message)
        return;
    message->request.exchange.body = call->reader.message;
    handler->handle(handler->context, &message->request);
    message->request.exchange.body = (hs_body){0};
}

/* Headers */

static bool is_grpc_type(const char *type)
{
    const size_t length = strlen("application/grpc");

    return strncmp(type, "application/grpc", length) == 0 &&
           (type[length] == '\0' || type[length] == ';' || strcmp(type + length, "+proto") == 0);
}

bool hs_grpc_call_take_header(hs_grpc_call *call, const char *name, const char *value)
{
    uint64_t timeout_ms = 0;

    call->header_bytes += strlen(name) + strlen(value) + HEADER_OVERHEAD;
    if (call->header_bytes > HS_GRPC_MAX_HEADER_BYTES)
        return true;
    if (strcmp(name, ":path") == 0) {
        *(char *)mempcpy(call->path, value, strnlen(value, sizeof call->path - 1)) = '\0';
    } else if (strcmp(name, ":method") == 0) {
        call->is_post = strcmp(value, "POST") == 0;
    } else if (strcmp(name, "content-type") == 0) {
        call->is_grpc = is_grpc_type(value);
    } else if (strcmp(name, "grpc-encoding") == 0) {
        call->has_unknown_coding = hs_coding_read(value, &call->reader.coding, &(hs_error){0}) != HS_OK;
    } else if (strcmp(name, "grpc-timeout") == 0) {
        call->has_bad_timeout = !hs_grpc_parse_timeout(value, &timeout_ms);
        call->deadline_ms = hs_now_ns() / 1000000 + timeout_ms + 1;
    } else if (strcmp(name, "triton_grpc_error") == 0) {
        call->ends_at_error = strcmp(value, "true") == 0;
    } else if (strcmp(name, "x-request-id") == 0) {
        hs_read_request_id(value, &call->ids);
    } else if (strcmp(name, "traceparent") == 0) {
        hs_read_traceparent(value, &call->ids);
    } else if (strcmp(name, "authorization") == 0 && hs_bearer_key(value) && !call->key) {
        return (call->key = strdup(hs_bearer_key(value))) != NULL;
    }
    return true;
}

static hs_http_status check_headers(const hs_grpc_call *call, hs_error *why)
{
    if (call->header_bytes > HS_GRPC_MAX_HEADER_BYTES) {
        hs_error_set(why, HS_TOO_LARGE, "the metadata is over %d bytes", HS_GRPC_MAX_HEADER_BYTES);
        return HS_HTTP_TOO_LARGE;
    }
    if (!call->is_grpc || !call->is_post) {
        hs_error_set(why, HS_INVALID, "this address serves only gRPC, which is a POST of application/grpc");
        return call->is_grpc ? HS_HTTP_WRONG_METHOD : HS_HTTP_WRONG_TYPE;
    }
    if (call->has_bad_timeout) {
        hs_error_set(why, HS_INVALID, "grpc-timeout must be up to 8 digits, and one of H, M, S, m, u and n");
        return HS_HTTP_BAD_REQUEST;
    }
    if (!call->method)
        hs_error_set(why, HS_UNSUPPORTED, "there is no method %s", call->path);
    else if (call->method->refusal)
        hs_error_set(why, HS_UNSUPPORTED, "%s", call->method->refusal);
    else if (call->has_unknown_coding)
        hs_error_set(why, HS_UNSUPPORTED,
                     "that grpc-encoding is not supported; use gzip, deflate or neither");
    else
        return HS_HTTP_OK;
    return HS_HTTP_NOT_IMPLEMENTED;
}

void hs_grpc_call_begin(hs_grpc_call *call)
{
    hs_grpc *grpc = call->connection->grpc;
    hs_error why;

    hs_network_name_request(grpc->network, &call->ids);
    call->method = grpc->handler.find(call->path);

    const hs_http_status status = check_headers(call, &why);

    if (call->has_ended || status != HS_HTTP_OK) {
        hs_grpc_call_end(call, status, status == HS_HTTP_OK ? NULL : why.message);
        return;
    }
    call->reader.most_bytes = call->method->answer ? HS_GRPC_SMALL_MESSAGE_BYTES : SIZE_MAX;
    if (call->method->kind == HS_GRPC_STREAM)
        call->receiving_since_ms = 0;
    if (!grpc->handler.admits(grpc->handler.context, call->method, call->key))
        refuse_as(call, HS_INVALID, "the call is not allowed");
}

/* Messages */

static bool is_held_back(const hs_grpc_call *call)
{
    return !hs_grpc_is_mid_message(&call->reader) &&
           (call->unplaced || call->message_count >= MOST_OPEN_MESSAGES ||
            call->held_bytes >= MOST_HELD_BYTES);
}

static void read_message(hs_grpc_call *call, hs_cursor *bytes)
{
    bool is_whole;
    hs_error fault;

    if (!call->receiving_since_ms)
        call->receiving_since_ms = hs_grpc_now_ms(call->connection);
    if (call->has_message) {
        refuse_as(call, HS_INVALID, "this call takes one message, but a second has begun");
    } else if (hs_grpc_read(&call->reader, bytes, &is_whole, &fault) != HS_OK) {
        refuse(call, &fault);
    } else if (is_whole && call->method->kind == HS_GRPC_STREAM) {
        call->receiving_since_ms = 0;
        dispatch(call, &call->reader.message, NULL);
    } else {
        call->has_message = is_whole;
    }
}

/* Returns how many of the bytes it took. Only those are given back to the client's window. */
static size_t read_messages(hs_grpc_call *call, hs_cursor bytes)
{
    const char *start = bytes.at;

    while (bytes.at < bytes.end && !call->takes_no_more && !is_held_back(call))
        read_message(call, &bytes);

    const size_t taken = (size_t)((call->takes_no_more ? bytes.end : bytes.at) - start);

    hs_grpc_check(call->connection,
                  nghttp2_session_consume_stream(call->connection->session, call->id, taken));
    return taken;
}

void hs_grpc_call_take_bytes(hs_grpc_call *call, hs_cursor bytes)
{
    hs_body_limits *budget = call->reader.budget;

    if (call->backlog.length == 0 || call->takes_no_more)
        bytes.at += read_messages(call, bytes);
    hs_grpc_call_wake(call);

    const size_t left = (size_t)(bytes.end - bytes.at);

    if (left == 0)
        return;
    if (budget->bytes_in_flight + left > budget->max_bytes_in_flight ||
        !hs_buffer_reserve(&call->backlog, left)) {
        refuse_as(call, HS_UNAVAILABLE,
                  "the server has no room for this stream's messages (max_bytes_in_flight); " HS_TRY_AGAIN);
        return;
    }
    hs_buffer_append(&call->backlog, bytes.at, left);
    budget->bytes_in_flight += left;
}

static void read_backlog(hs_grpc_call *call)
{
    hs_buffer *backlog = &call->backlog;

    call->backlog_taken += read_messages(
        call, (hs_cursor){backlog->data + call->backlog_taken, backlog->data + backlog->length});
    if (call->backlog_taken == backlog->length) {
        free_backlog(call);
    } else if (call->backlog_taken > backlog->length / 2) {
        backlog->length -= call->backlog_taken;
        call->reader.budget->bytes_in_flight -= call->backlog_taken;
        memmove(backlog->data, backlog->data + call->backlog_taken, backlog->length);
        call->backlog_taken = 0;
    }
}

static void finish_reading(hs_grpc_call *call)
{
    const hs_grpc_kind kind = call->method->kind;

    call->takes_no_more = true;
    call->receiving_since_ms = 0;
    if (hs_grpc_is_mid_message(&call->reader))
        refuse_as(call, HS_INVALID, "the call ended in the middle of a message");
    else if (kind != HS_GRPC_STREAM && !call->has_message)
        refuse_as(call, HS_INVALID, "the call ended with no message");
    else if (kind == HS_GRPC_UNARY)
        dispatch(call, &call->reader.message, NULL);
    else if (kind == HS_GRPC_WATCH)
        watch(call);
}

/* Going on */

static void check_times(hs_grpc_call *call)
{
    hs_grpc_connection *connection = call->connection;
    const double seconds = config_of(call)->transfer_timeout_seconds;
    const bool is_idle = call->message_count == 0 && !call->receiving_since_ms;

    if (!is_idle || !connection->grpc->is_draining)
        call->idle_since_ms = 0;
    else if (!call->idle_since_ms)
        call->idle_since_ms = hs_grpc_now_ms(connection);

    if (hs_grpc_is_due(connection, call->deadline_ms)) {
        hs_grpc_call_end(call, HS_HTTP_DEADLINE, "the call's deadline has passed");
    } else if (hs_grpc_is_due(connection, hs_grpc_due(call->receiving_since_ms, seconds)) ||
               hs_grpc_is_due(connection, hs_grpc_due(call->sending_since_ms, seconds))) {
        hs_grpc_call_end(call, HS_HTTP_SLOW_SENDER,
                         "a message was sent or read too slowly (the server's transfer_timeout_seconds)");
    } else if (call->idle_since_ms &&
               (call->next_watch_ms || hs_grpc_is_due(connection, call->idle_since_ms + LAST_CALL_MS))) {
        hs_grpc_call_end(call, HS_HTTP_UNAVAILABLE,
                         "the server is stopping; every request so far is answered, so open a new stream");
    }
}

void hs_grpc_call_advance(hs_grpc_call *call)
{
    hs_grpc_connection *connection = call->connection;

    if (call->backlog.length > 0)
        read_backlog(call);
    if (call->client_is_done && call->backlog.length == 0 && !call->takes_no_more)
        finish_reading(call);
    if (call->has_ended)
        return;
    if (call->next_watch_ms &&
        (connection->grpc->is_draining ? call->message_count == 0 && !call->is_woken
                                       : hs_grpc_is_due(connection, call->next_watch_ms)))
        watch(call);
    hs_grpc_offer_answer(call);
    if (call->takes_no_more && call->message_count == 0 && !call->next_watch_ms)
        hs_grpc_call_end(call, HS_HTTP_OK, NULL);
    if (!call->has_ended)
        check_times(call);
}
