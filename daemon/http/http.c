#include "daemon/http/http.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/http/hangups.h"
#include "daemon/http/headers.h"
#include "daemon/http/linger.h"

enum {
    CONNECTION_MEMORY = 64 << 10,  /* for headers and the read buffer */
    MAX_DISCARDED_BYTES = 1 << 30, /* of a refused body, in the hope of delivering the refusal */
    SPARE_DESCRIPTORS = HS_MAX_LINGERING + 64,
    SWEEP_MS = 500,
    RUNS_TO_ANSWER = 3, /* to resume a connection, and write short headers and a short body */
};

struct hs_http {
    uv_loop_t *loop;
    struct MHD_Daemon *daemon;
    hs_http_handler *handler;
    void *context;

    /* libmicrohttpd runs when its sockets are ready, when it left work undone, and at each sweep. */
    uv_poll_t poll;
    uv_idle_t soon;
    uv_timer_t sweep;
    int open_handles;

    size_t transactions, connections, max_connections;
    hs_budget budget;
    hs_hangups hangups;
    hs_lingering lingering;
    bool draining, stopped;
};

/* An exchange, with what only this file needs of it. */
struct transaction {
    hs_exchange exchange;
    hs_http *http;
    struct MHD_Connection *connection;
    enum {
        RECEIVING,
        RECEIVED,
        HANDLING,
        SUSPENDED,
        ANSWERED,
    } phase;
    bool refused_unread; /* the client may still be sending its body */
    size_t discarded_bytes, reply_bytes;
    hs_reply reply;
    hs_error fault;
};

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/* Driving libmicrohttpd */

static void run(hs_http *http);

static void on_soon(uv_idle_t *soon)
{
    run(soon->data);
}

/* It must not run from inside its own callbacks, and it does not notice by itself that it should. */
static void run_soon(hs_http *http)
{
    uv_idle_start(&http->soon, on_soon);
}

static void run(hs_http *http)
{
    MHD_UNSIGNED_LONG_LONG timeout_ms;

    uv_idle_stop(&http->soon);
    MHD_run(http->daemon);
    /* Any other timeout is an idle connection's, counted in seconds, for which the sweep is soon enough. */
    if (MHD_get_timeout(http->daemon, &timeout_ms) == MHD_YES && timeout_ms == 0)
        run_soon(http);
    if (http->draining && http->transactions == 0)
        uv_stop(http->loop);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    run(poll->data);
}

static void on_sweep(uv_timer_t *sweep)
{
    hs_http *http = sweep->data;

    run(http);
    hs_hangups_remind(&http->hangups);
    hs_linger_expire(&http->lingering, uv_now(http->loop));
}

/* One request */

void hs_http_answer(hs_exchange *exchange, hs_reply reply)
{
    struct transaction *transaction = (struct transaction *)exchange;

    if (transaction->phase == SUSPENDED) {
        MHD_resume_connection(transaction->connection);
        run_soon(transaction->http);
    }
    transaction->phase = ANSWERED;
    transaction->reply = reply;
    /* A client that is slow to read holds memory just as one that is slow to send does. */
    transaction->reply_bytes = reply.body.length;
    transaction->http->budget.bytes_in_flight += reply.body.length;
}

static enum MHD_Result send_reply(struct transaction *transaction)
{
    static char no_memory[] = "{\"error\":\"out of memory\"}";
    hs_reply reply = transaction->reply;

    if (reply.body.failed)
        reply = (hs_reply){.status = HS_HTTP_UNAVAILABLE,
                           .content_type = HS_JSON_TYPE,
                           .body = {.data = no_memory, .length = strlen(no_memory)}};

    struct MHD_Response *response =
        MHD_create_response_from_buffer(reply.body.length, reply.body.data, MHD_RESPMEM_PERSISTENT);
    enum MHD_Result queued = MHD_NO;

    if (!response)
        return MHD_NO;
    if (hs_headers_write(response, &reply, transaction->http->draining))
        queued = MHD_queue_response(transaction->connection, reply.status, response);
    MHD_destroy_response(response);
    return queued;
}

static enum MHD_Result dispatch(struct transaction *transaction)
{
    if (transaction->phase < HANDLING) {
        if (transaction->http->stopped)
            return MHD_NO;
        transaction->phase = HANDLING;
        transaction->http->handler(transaction->http->context, &transaction->exchange);
    }
    if (transaction->phase == ANSWERED)
        return send_reply(transaction);
    transaction->phase = SUSPENDED;
    MHD_suspend_connection(transaction->connection);
    return MHD_YES;
}

/* An answer at this point closes the connection, so only a body that we will not take gets one. */
static enum MHD_Result receive_headers(struct transaction *transaction)
{
    hs_exchange *exchange = &transaction->exchange;
    hs_framing framing;

    if (hs_headers_read(transaction->connection, &framing, &transaction->fault) == HS_OK &&
        hs_body_begin(&exchange->body, &transaction->http->budget, framing.content_length,
                      framing.json_length, &transaction->fault) == HS_OK)
        return MHD_YES;
    exchange->fault = &transaction->fault;
    transaction->refused_unread = true;
    return dispatch(transaction);
}

/* No answer can be given in mid-body, so the rest of a refused one is thrown away first. */
static enum MHD_Result receive_piece(struct transaction *transaction, const char *bytes, size_t length)
{
    hs_exchange *exchange = &transaction->exchange;

    if (exchange->fault) {
        transaction->discarded_bytes += length;
    } else if (hs_body_append(&exchange->body, bytes, length, &transaction->fault) != HS_OK) {
        exchange->fault = &transaction->fault;
        hs_body_free(&exchange->body);
    }
    return transaction->discarded_bytes > MAX_DISCARDED_BYTES ? MHD_NO : MHD_YES;
}

static enum MHD_Result receive_end(struct transaction *transaction)
{
    /* Suspended in this first call, libmicrohttpd may resume by reading, and so drop a client that has
     * closed only its sending side. Left alone, it stops reading and calls again on its next run. */
    if (transaction->phase == RECEIVING && transaction->exchange.body.length > 0) {
        transaction->phase = RECEIVED;
        return MHD_YES;
    }
    return dispatch(transaction);
}

static struct transaction *begin(hs_http *http, struct MHD_Connection *connection, const char *method,
                                 const char *path)
{
    struct transaction *transaction = malloc(sizeof *transaction);

    if (!transaction)
        return NULL;
    *transaction = (struct transaction){
        .exchange = {.method = method, .path = path, .during_drain = http->draining, .began_ns = hs_now_ns()},
        .http = http,
        .connection = connection,
    };
    http->transactions++;
    return transaction;
}

/* Called for the headers, for each piece of the body, at its end, and again after a suspension. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *bytes, size_t *length,
                                  void **state)
{
    size_t piece_length = *length;

    (void)version;
    if (!*state) {
        *state = begin(context, connection, method, path);
        return *state ? receive_headers(*state) : MHD_NO;
    }
    *length = 0;
    return piece_length > 0 ? receive_piece(*state, bytes, piece_length) : receive_end(*state);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode reason)
{
    hs_http *http = context;
    struct transaction *transaction = *state;

    if (!transaction)
        return;
    if (transaction->refused_unread && reason == MHD_REQUEST_TERMINATED_COMPLETED_OK) {
        int copy = fcntl(socket_of(connection), F_DUPFD_CLOEXEC, 0);

        if (copy >= 0)
            hs_linger(&http->lingering, http->loop, copy);
    }
    http->transactions--;
    http->budget.bytes_in_flight -= transaction->reply_bytes;
    hs_buffer_free(&transaction->reply.body);
    hs_body_free(&transaction->exchange.body);
    free(transaction);
    *state = NULL;
}

/* Connections */

static void on_connection(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    hs_http *http = context;

    (void)state;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        http->connections++;
        hs_hangups_watch(&http->hangups, socket_of(connection));
    } else {
        http->connections--;
        hs_hangups_forget(&http->hangups, socket_of(connection));
    }
}

/* At its own limit libmicrohttpd would close the connection without a word. */
static void turn_away(hs_http *http, int fd)
{
    static const char body[] =
        "{\"error\":\"the server has too many connections (max_connections); try again shortly\"}";

    dprintf(fd,
            "HTTP/1.1 503 Service Unavailable\r\nContent-Type: " HS_JSON_TYPE "\r\nContent-Length: %zu\r\n"
            "Retry-After: 1\r\nConnection: close\r\n\r\n%s",
            strlen(body), body);
    hs_linger(&http->lingering, http->loop, fd);
}

void hs_http_accept(void *context, int fd, const struct sockaddr *peer, socklen_t peer_length)
{
    hs_http *http = context;

    if (http->connections >= http->max_connections)
        turn_away(http, fd);
    else
        MHD_add_connection(http->daemon, fd, peer, peer_length);
    run_soon(http);
}

/* Starting and stopping */

/* Decoded here, "%2F" would become a separator and "%00" would cut the path short. */
static size_t keep_encoded(void *context, struct MHD_Connection *connection, char *text)
{
    (void)context, (void)connection;
    return strlen(text);
}

/* These are about clients' mistakes, so they stay out of the normal log. */
HS_PRINTF(2, 0) static void on_log(void *context, const char *format, va_list args)
{
    char message[512];

    (void)context;
    vsnprintf(message, sizeof message, format, args);
    hs_log(HS_LOG_DEBUG, "libmicrohttpd: %.*s", (int)strcspn(message, "\n"), message);
}

static size_t connection_limit(const hs_config *config)
{
    size_t descriptors = hs_raise_descriptor_limit();
    size_t possible = descriptors - HS_MIN(descriptors / 2, SPARE_DESCRIPTORS);

    if (possible < config->max_connections)
        hs_log(HS_LOG_INFO, "the limit on open files allows %zu connections", possible);
    return HS_MIN(possible, config->max_connections);
}

static struct MHD_Daemon *start_daemon(hs_http *http, const hs_config *config)
{
    /* clang-format off */
    return MHD_start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG,
        0, NULL, NULL, on_request, http,
        MHD_OPTION_EXTERNAL_LOGGER, on_log, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, on_completed, http,
        MHD_OPTION_NOTIFY_CONNECTION, on_connection, http,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_encoded, NULL,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)http->max_connections,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)config->idle_timeout_seconds,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_MEMORY,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_END);
    /* clang-format on */
}

static bool attach(hs_http *http)
{
    int epoll = MHD_get_daemon_info(http->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;

    if (uv_poll_init(http->loop, &http->poll, epoll) != 0)
        return false;
    uv_idle_init(http->loop, &http->soon);
    uv_timer_init(http->loop, &http->sweep);
    http->poll.data = http->soon.data = http->sweep.data = http;
    uv_poll_start(&http->poll, UV_READABLE, on_ready);
    uv_timer_start(&http->sweep, on_sweep, SWEEP_MS, SWEEP_MS);
    return true;
}

hs_status hs_http_start(uv_loop_t *loop, const hs_config *config, hs_http_handler *handler, void *context,
                        hs_http **out, hs_error *err)
{
    hs_http *http = malloc(sizeof *http);

    if (!http)
        return hs_out_of_memory(err);
    *http = (hs_http){
        .loop = loop,
        .handler = handler,
        .context = context,
        .max_connections = connection_limit(config),
        .budget = {config->max_body_bytes, config->max_bytes_in_flight, 0},
    };
    if (hs_hangups_open(&http->hangups))
        http->daemon = start_daemon(http, config);
    if (http->daemon && attach(http)) {
        *out = http;
        return HS_OK;
    }
    MHD_stop_daemon(http->daemon);
    hs_hangups_close(&http->hangups);
    free(http);
    return hs_fail(err, HS_IO, "libmicrohttpd did not start; log_level \"debug\" shows why");
}

void hs_http_drain(hs_http *http)
{
    /* Requests that have arrived but have not been read still count as accepted. */
    run(http);
    http->draining = true;
    run_soon(http);
    uv_run(http->loop, UV_RUN_DEFAULT);
}

static void on_handle_closed(uv_handle_t *handle)
{
    hs_http *http = handle->data;

    if (--http->open_handles == 0)
        free(http);
}

void hs_http_stop(hs_http *http)
{
    uv_handle_t *handles[] = {(uv_handle_t *)&http->poll, (uv_handle_t *)&http->soon,
                              (uv_handle_t *)&http->sweep};

    /* Sends the last answers. Stopping with a connection still suspended would abort the process. */
    http->stopped = true;
    for (int turn = 0; turn < RUNS_TO_ANSWER; turn++)
        MHD_run(http->daemon);
    http->open_handles = HS_COUNT_OF(handles);
    for (size_t i = 0; i < HS_COUNT_OF(handles); i++)
        uv_close(handles[i], on_handle_closed);
    MHD_stop_daemon(http->daemon);
    hs_hangups_close(&http->hangups);
    hs_linger_expire(&http->lingering, UINT64_MAX);
}
