/* connection.c - takes sockets in or turns them away, and notices clients that are too slow or have left. */
#include <linux/sockios.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/http/state.h"

enum {
    READERS_PER_TURN = 8,
    SHORT_REST_BYTES = 64 << 10, /* of a body, which is never made to wait */
};

/* Past libmicrohttpd. `session` is NULL without TLS. */
static bool send_whole(int fd, gnutls_session_t session, const char *text, size_t length)
{
    return (session ? gnutls_record_send(session, text, length) : send(fd, text, length, MSG_NOSIGNAL)) ==
           (ssize_t)length;
}

/* For answers that libmicrohttpd cannot give. It is one short write, to a socket that is about to close. */
static void send_refusal(int fd, gnutls_session_t session, const char *status, const char *message)
{
    char text[512];
    const int length = snprintf(text, sizeof text,
                                "HTTP/1.1 %s\r\nContent-Type: " HS_JSON_TYPE "\r\nContent-Length: %zu\r\n"
                                "Retry-After: 1\r\nConnection: close\r\n\r\n{\"error\":\"%s\"}",
                                status, strlen("{\"error\":\"\"}") + strlen(message), message);

    send_whole(fd, session, text, (size_t)length);
}

static gnutls_session_t session_of(const hs_connection *connection)
{
    return connection->frontend->kind == HS_TLS_FRONTEND
               ? MHD_get_connection_info(connection->handle, MHD_CONNECTION_INFO_GNUTLS_SESSION)->tls_session
               : NULL;
}

/* Accepting */

void hs_connection_accept(void *context, int fd, const struct sockaddr *peer, socklen_t peer_length)
{
    const hs_endpoint *endpoint = context;
    hs_frontend *frontend = endpoint->transport;
    hs_http *http = frontend->http;
    const char *refusal = hs_network_why_full(endpoint);

    hs_http_run_soon(http);
    if (!refusal) {
        http->accepting = endpoint;
        MHD_add_connection(frontend->daemon, fd, peer, peer_length);
        return;
    }
    /* At its own limit libmicrohttpd would close the connection without a word. A handshake is too dear. */
    if (frontend->kind != HS_TLS_FRONTEND)
        send_refusal(fd, NULL, "503 Service Unavailable", refusal);
    hs_linger(&http->network->lingering, http->network->loop, fd);
}

static hs_connection *open_connection(hs_frontend *frontend, struct MHD_Connection *handle)
{
    hs_http *http = frontend->http;
    hs_connection *connection = malloc(sizeof *connection);

    if (!connection)
        return NULL;
    *connection = (hs_connection){
        .frontend = frontend,
        .use = http->accepting->use,
        .handle = handle,
        .fd = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .checks_hosts = http->accepting->checks_hosts,
        .is_budgeted = hs_memory_take(HS_CONNECTION_MEMORY),
    };
    if (frontend->kind == HS_TLS_FRONTEND) {
        connection->certificate = http->network->credentials->certificate;
        connection->certificate->references++;
        gnutls_credentials_set(session_of(connection), GNUTLS_CRD_CERTIFICATE,
                               connection->certificate->credentials);
    }
    http->network->connections[connection->use]++;
    LIST_INSERT_HEAD(&http->connections, connection, link);
    hs_hangups_watch(&http->hangups, connection->fd, connection);
    hs_connection_allow_time(connection, 0);
    return connection;
}

static void close_connection(hs_connection *connection)
{
    connection->frontend->http->network->connections[connection->use]--;
    LIST_REMOVE(connection, link);
    hs_hangups_forget(&connection->frontend->http->hangups, connection->fd);
    hs_certificate_release(connection->certificate);
    hs_memory_give(connection->is_budgeted ? HS_CONNECTION_MEMORY : 0);
    free(connection);
}

void hs_connection_notify(void *frontend, struct MHD_Connection *handle, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    if (event == MHD_CONNECTION_NOTIFY_STARTED)
        *state = open_connection(frontend, handle);
    else if (*state)
        close_connection(*state);
}

hs_connection *hs_connection_of(struct MHD_Connection *handle)
{
    return MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* Taking turns. One run of libmicrohttpd reads from every connection that is ready. With hundreds of large
 * bodies arriving that would take long, and a health check needs several runs. So a few are read at a time,
 * and the others wait in line. One that has nothing to read holds no place. */

void hs_connection_take_turn(hs_connection *connection, size_t bytes_to_come)
{
    hs_http *http = connection->frontend->http;
    const bool is_next = connection->has_waited || STAILQ_EMPTY(&http->paused);

    connection->has_waited &= bytes_to_come > SHORT_REST_BYTES;
    if (bytes_to_come <= SHORT_REST_BYTES || http->stopped ||
        (is_next && ++http->readers <= READERS_PER_TURN))
        return;
    MHD_suspend_connection(connection->handle);
    STAILQ_INSERT_TAIL(&http->paused, connection, paused_link);
    connection->has_waited = true;
    hs_http_run_soon(http);
}

void hs_connections_begin_turn(hs_http *http)
{
    for (; !STAILQ_EMPTY(&http->paused) && (http->readers < READERS_PER_TURN || http->stopped);
         http->readers++) {
        MHD_resume_connection(STAILQ_FIRST(&http->paused)->handle);
        STAILQ_REMOVE_HEAD(&http->paused, paused_link);
    }
    http->readers = 0;
    if (!STAILQ_EMPTY(&http->paused))
        hs_http_run_soon(http);
}

/* Slow clients. libmicrohttpd's own timeout starts again with every byte. */

void hs_connection_allow_time(hs_connection *connection, size_t idle_seconds)
{
    const hs_http *http = connection->frontend->http;

    connection->deadline_ms =
        uv_now(http->network->loop) +
        (uint64_t)(((double)idle_seconds + http->config->transfer_timeout_seconds) * 1000);
}

void *hs_connection_on_request_line(void *frontend, const char *target, struct MHD_Connection *handle)
{
    hs_connection *connection = hs_connection_of(handle);

    (void)frontend, (void)target;
    if (connection) {
        connection->is_receiving = true;
        hs_connection_allow_time(connection, 0);
    }
    return NULL;
}

void hs_connections_expire(hs_http *http)
{
    const uint64_t now_ms = uv_now(http->network->loop);

    for (hs_connection *each = LIST_FIRST(&http->connections); each; each = LIST_NEXT(each, link)) {
        if (each->deadline_ms > now_ms || each->has_timed_out)
            continue;
        if (each->is_receiving)
            send_refusal(each->fd, session_of(each), "408 Request Timeout",
                         "the request was sent too slowly (the server's transfer_timeout_seconds)");
        each->has_timed_out = true;
        http->network->timed_out_connections++;
        shutdown(each->fd, SHUT_RDWR);
    }
}

/* Clients that leave */

/* Only a write tells a client that has left from one that has finished sending and still listens. The first
 * resets the connection, and the second passes over an interim response (RFC 9110, section 15.2). */
static void probe(hs_connection *connection)
{
    static const char interim[] = "HTTP/1.1 100 Continue\r\n\r\n";
    int unsent;

    /* Behind an earlier answer it might not fit, and that answer is a probe already. */
    if (ioctl(connection->fd, SIOCOUTQ, &unsent) != 0 || unsent > 0)
        return;
    connection->was_probed = true;
    /* A part of it would spoil the answer. */
    if (!send_whole(connection->fd, session_of(connection), interim, strlen(interim)))
        shutdown(connection->fd, SHUT_RDWR);
}

void hs_connection_on_hangup(void *owner, bool is_gone)
{
    hs_connection *connection = owner;

    if (!hs_transaction_is_waiting(connection->transaction)) {
        /* Reading is already over, so all that this does is wake libmicrohttpd. */
        shutdown(connection->fd, SHUT_RD);
    } else if (is_gone) {
        hs_transaction_give_up(connection->transaction, HS_CLIENT_LEFT);
    } else if (!connection->was_probed && !connection->is_http_1_0) {
        probe(connection);
    }
}
