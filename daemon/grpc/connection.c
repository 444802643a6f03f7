/* connection.c - one socket: accepting it, TLS, reading and writing, its time limits, and closing it. */
#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/grpc/state.h"

enum {
    GATHERED_BYTES = 32 << 10, /* small frames are written together, about this many at a time */
    LEAST_UNCOPIED_BYTES = 8 << 10,
    WRITES_PER_TURN = 16, /* so that a quick reader cannot keep the loop to itself */
    /* A client that sends on while it reads nothing is no longer read once this many frames wait for it. */
    MOST_QUEUED_FRAMES = 4 * HS_GRPC_MAX_CALLS,
    CLOSING_MS = 100,
    LONGEST_KEEPALIVE_SECONDS = 32767, /* Linux's limit */
};

static void on_ready(uv_poll_t *poll, int status, int events);

static const hs_config *config_of(const hs_grpc_connection *connection)
{
    return connection->grpc->network->config;
}

/* Closing */

static void on_handle_closed(uv_handle_t *handle)
{
    hs_grpc_connection *connection = handle->data;

    if (--connection->open_handles == 0)
        free(connection);
}

void hs_grpc_close(hs_grpc_connection *connection)
{
    hs_grpc *grpc = connection->grpc;

    for (hs_grpc_call *call = LIST_FIRST(&connection->calls), *next; call; call = next) {
        next = LIST_NEXT(call, link);
        hs_grpc_call_close(call);
    }
    if (connection->is_woken)
        TAILQ_REMOVE(&grpc->woken, connection, woken_link);
    LIST_REMOVE(connection, link);
    nghttp2_session_del(connection->session);
    if (connection->tls)
        gnutls_deinit(connection->tls);
    hs_certificate_release(connection->certificate);
    hs_buffer_free(&connection->out);
    hs_memory_give(connection->is_budgeted ? HS_CONNECTION_MEMORY : 0);
    uv_close((uv_handle_t *)&connection->poll, on_handle_closed);
    uv_close((uv_handle_t *)&connection->timer, on_handle_closed);
    close(connection->fd);
    grpc->network->connections[HS_FOR_GRPC]--;
    hs_network_check_drained(grpc->network);
}

/* Closing with unread bytes would reset the connection, and the last answers could be lost. */
static void begin_closing(hs_grpc_connection *connection)
{
    if (connection->tls)
        gnutls_bye(connection->tls, GNUTLS_SHUT_WR);
    shutdown(connection->fd, SHUT_WR);
    connection->phase = HS_GRPC_CLOSING;
    connection->blocked_since_ms = hs_grpc_now_ms(connection);
    connection->goodbye_ms = hs_grpc_now_ms(connection) + CLOSING_MS;
}

/* Time */

static void on_timer(uv_timer_t *timer)
{
    hs_grpc_connection *connection = timer->data;

    connection->timer_ms = 0;
    for (hs_grpc_call *call = LIST_FIRST(&connection->calls); call; call = LIST_NEXT(call, link))
        hs_grpc_call_wake(call);
    hs_grpc_wake(connection);
}

bool hs_grpc_is_due(hs_grpc_connection *connection, uint64_t due_ms)
{
    const uint64_t now_ms = hs_grpc_now_ms(connection);

    if (due_ms > now_ms && (!connection->timer_ms || due_ms < connection->timer_ms)) {
        connection->timer_ms = due_ms;
        uv_timer_start(&connection->timer, on_timer, due_ms - now_ms, 0);
    }
    return due_ms && due_ms <= now_ms;
}

static bool has_all_arrived(const hs_grpc_connection *connection)
{
    int unsent;

    return ioctl(connection->fd, SIOCOUTQ, &unsent) != 0 || unsent == 0;
}

static void check_times(hs_grpc_connection *connection)
{
    const hs_config *config = config_of(connection);
    const bool is_goodbye = hs_grpc_is_due(connection, connection->goodbye_ms);

    if (hs_grpc_is_due(connection,
                       hs_grpc_due(connection->blocked_since_ms, config->transfer_timeout_seconds))) {
        connection->grpc->network->timed_out_connections++;
        connection->is_broken = true;
    } else if (connection->phase == HS_GRPC_CLOSING && is_goodbye) {
        connection->is_broken |= has_all_arrived(connection);
        connection->goodbye_ms += CLOSING_MS;
        hs_grpc_wake(connection);
    } else if (is_goodbye) {
        connection->is_broken |= connection->phase != HS_GRPC_OPEN;
        hs_grpc_say_goodbye(connection);
        hs_grpc_wake(connection);
    } else if (connection->phase != HS_GRPC_CLOSING && !connection->is_leaving &&
               (hs_grpc_is_due(connection, connection->old_at_ms) ||
                hs_grpc_is_due(connection, hs_grpc_due(connection->idle_since_ms,
                                                       (double)config->idle_timeout_seconds)))) {
        hs_grpc_go_away(connection);
    }
}

/* Writing */

/* Gives the result of a read or a write as a count. A failure breaks the connection. */
static size_t count_of(hs_grpc_connection *connection, ssize_t result)
{
    if (result < 0)
        connection->is_broken |=
            connection->tls ? gnutls_error_is_fatal((int)result) : errno != EAGAIN && errno != EINTR;
    return (size_t)HS_MAX(result, 0);
}

/* Returns whether nothing is left to write. */
static bool write_out(hs_grpc_connection *connection)
{
    hs_buffer *out = &connection->out;

    connection->is_broken |= out->failed;
    while (connection->out_written < out->length && !connection->is_broken) {
        const char *rest = out->data + connection->out_written;
        const size_t length = out->length - connection->out_written,
                     written = count_of(connection, connection->tls
                                                        ? gnutls_record_send(connection->tls, rest, length)
                                                        : send(connection->fd, rest, length, MSG_NOSIGNAL));

        if (written == 0)
            return false;
        connection->out_written += written;
    }
    out->length = connection->out_written = 0;
    if (out->capacity > GATHERED_BYTES)
        hs_buffer_free(out);
    return !connection->is_broken;
}

bool hs_grpc_write(hs_grpc_connection *connection, struct iovec *pieces, int count)
{
    hs_buffer *out = &connection->out;
    size_t length = 0, written = 0;

    for (int i = 1; i < count; i++)
        length += pieces[i].iov_len;

    const bool goes_at_once = length >= LEAST_UNCOPIED_BYTES && !connection->tls && !out->failed;

    if (goes_at_once) {
        pieces[0] = (struct iovec){out->data, out->length};
        written =
            count_of(connection,
                     sendmsg(connection->fd, &(struct msghdr){.msg_iov = pieces, .msg_iovlen = (size_t)count},
                             MSG_NOSIGNAL));
        connection->out_written = HS_MIN(written, out->length);
        written -= connection->out_written;
    }
    for (int i = 1; i < count; i++) {
        const size_t skipped = HS_MIN(written, pieces[i].iov_len);

        if (skipped < pieces[i].iov_len)
            hs_buffer_append(out, (const char *)pieces[i].iov_base + skipped, pieces[i].iov_len - skipped);
        written -= skipped;
    }
    return goes_at_once || out->length >= GATHERED_BYTES;
}

static void advance_calls(hs_grpc_connection *connection)
{
    for (hs_grpc_call *call; (call = TAILQ_FIRST(&connection->woken_calls));) {
        TAILQ_REMOVE(&connection->woken_calls, call, woken_link);
        call->is_woken = false;
        hs_grpc_call_advance(call);
    }
}

/* Fills the empty `out`, or writes one large frame. */
static void gather(hs_grpc_connection *connection)
{
    while (connection->out.length < GATHERED_BYTES && !connection->is_broken) {
        const uint8_t *bytes;
        const ssize_t length = nghttp2_session_mem_send(connection->session, &bytes);

        connection->is_broken |= length < 0;
        if (length > 0)
            hs_buffer_append(&connection->out, bytes, (size_t)length);
        else if (TAILQ_EMPTY(&connection->woken_calls) || nghttp2_session_want_write(connection->session))
            return;
        else
            advance_calls(connection);
        connection->is_broken |= connection->out.failed;
    }
}

/* Returns the events to wait for. */
static int write_some(hs_grpc_connection *connection)
{
    nghttp2_session *session = connection->session;
    bool is_written = write_out(connection);

    for (int turn = 0; is_written && turn < WRITES_PER_TURN && nghttp2_session_want_write(session); turn++) {
        connection->blocked_since_ms = 0;
        gather(connection);
        is_written = write_out(connection);
    }
    advance_calls(connection);
    if (is_written)
        connection->blocked_since_ms = 0;
    else if (!connection->blocked_since_ms)
        connection->blocked_since_ms = hs_grpc_now_ms(connection);
    if (!is_written || nghttp2_session_want_write(session))
        return UV_WRITABLE |
               (nghttp2_session_get_outbound_queue_size(session) < MOST_QUEUED_FRAMES ? UV_READABLE : 0);
    if (!nghttp2_session_want_read(session))
        begin_closing(connection);
    return UV_READABLE;
}

void hs_grpc_wake(hs_grpc_connection *connection)
{
    if (!connection->is_woken)
        TAILQ_INSERT_TAIL(&connection->grpc->woken, connection, woken_link);
    connection->is_woken = true;
}

void hs_grpc_attend(hs_grpc_connection *connection)
{
    int events = UV_READABLE;

    /* This keeps its own calls from queueing it again. */
    hs_grpc_wake(connection);
    advance_calls(connection);
    if (connection->phase == HS_GRPC_OPEN)
        events = write_some(connection);
    else if (connection->phase == HS_GRPC_SHAKING_HANDS && gnutls_record_get_direction(connection->tls))
        events = UV_WRITABLE;
    TAILQ_REMOVE(&connection->grpc->woken, connection, woken_link);
    connection->is_woken = false;
    check_times(connection);
    if (!connection->is_broken && events != connection->events)
        connection->is_broken = uv_poll_start(&connection->poll, connection->events = events, on_ready) != 0;
    if (connection->is_broken)
        hs_grpc_close(connection);
}

/* Reading */

/* Someone who has mistaken the port is told so in the protocol that they spoke. */
static void refuse_http_1(hs_grpc_connection *connection)
{
    hs_buffer_append_text(
        &connection->out,
        "HTTP/1.1 400 Bad Request\r\nContent-Type: " HS_JSON_TYPE "\r\nConnection: close\r\n\r\n"
        "{\"error\":\"this address serves gRPC, which needs HTTP/2; the server's HTTP routes "
        "are at its other address\"}");
    write_out(connection);
    begin_closing(connection);
}

static size_t receive(hs_grpc_connection *connection, char *out, size_t most)
{
    const ssize_t result =
        connection->tls ? gnutls_record_recv(connection->tls, out, most) : recv(connection->fd, out, most, 0);

    connection->is_broken |= result == 0;
    return count_of(connection, result);
}

static void read_some(hs_grpc_connection *connection)
{
    char *input = connection->grpc->input;
    const size_t room = sizeof connection->grpc->input;
    size_t length = receive(connection, input, room);

    /* GnuTLS gives one record at a time, and must be left with no part of one. */
    for (size_t more = length; connection->tls && more > 0 && length < room / 2; length += more)
        more = receive(connection, input + length, room - length);
    if (length == 0 || connection->phase == HS_GRPC_CLOSING)
        return;

    const ssize_t result = nghttp2_session_mem_recv(connection->session, (const uint8_t *)input, length);

    if (result == NGHTTP2_ERR_BAD_CLIENT_MAGIC && connection->phase == HS_GRPC_AWAITING_PREFACE) {
        refuse_http_1(connection);
        return;
    }
    connection->is_broken |= result < 0;
    connection->phase = HS_GRPC_OPEN;
}

static void shake_hands(hs_grpc_connection *connection)
{
    const int result = gnutls_handshake(connection->tls);

    if (result == 0)
        connection->phase = HS_GRPC_AWAITING_PREFACE;
    else if (gnutls_error_is_fatal(result))
        hs_log(HS_LOG_DEBUG, "gRPC client %s: TLS: %s", connection->peer.text, gnutls_strerror(result));
    count_of(connection, result);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    hs_grpc_connection *connection = poll->data;

    if (status != 0)
        connection->is_broken = true;
    else if (connection->phase == HS_GRPC_SHAKING_HANDS)
        shake_hands(connection);
    else if (events & UV_READABLE)
        read_some(connection);
    hs_grpc_attend(connection);
}

/* Accepting */

static bool start_tls(hs_grpc_connection *connection)
{
    const gnutls_datum_t protocol = {(unsigned char *)"h2", 2};
    gnutls_session_t tls;

    if (gnutls_init(&tls, GNUTLS_SERVER | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL) != 0)
        return false;
    connection->tls = tls;
    connection->phase = HS_GRPC_SHAKING_HANDS;
    connection->certificate = connection->grpc->network->credentials->certificate;
    connection->certificate->references++;
    gnutls_transport_set_int(tls, connection->fd);
    return gnutls_priority_set_direct(tls, HS_TLS_PRIORITIES, NULL) == 0 &&
           gnutls_credentials_set(tls, GNUTLS_CRD_CERTIFICATE, connection->certificate->credentials) == 0 &&
           gnutls_alpn_set_protocols(tls, &protocol, 1, 0) == 0;
}

/* A stream may rest for ever, so only the system's probes find a client that has vanished. */
static void set_options(int fd, const hs_config *config)
{
    const int idle_seconds = (int)HS_MIN(config->idle_timeout_seconds, LONGEST_KEEPALIVE_SECONDS);

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &idle_seconds, sizeof idle_seconds);
}

/* Empty settings, and a GOAWAY that says why. A handshake would be too dear. */
static void refuse(const hs_endpoint *endpoint, int fd, const char *reason)
{
    const size_t length = 8 + strlen(reason);
    const char frames[26] = {
        [3] = NGHTTP2_SETTINGS, [11] = (char)length, NGHTTP2_GOAWAY, [25] = NGHTTP2_REFUSED_STREAM};
    struct iovec pieces[] = {{(void *)frames, sizeof frames}, {(void *)reason, strlen(reason)}};

    if (!endpoint->has_tls)
        sendmsg(fd, &(struct msghdr){.msg_iov = pieces, .msg_iovlen = HS_COUNT_OF(pieces)}, MSG_NOSIGNAL);
    hs_linger(&endpoint->network->lingering, endpoint->network->loop, fd);
}

void hs_grpc_accept(void *context, int fd, const struct sockaddr *peer, socklen_t peer_length)
{
    const hs_endpoint *endpoint = context;
    hs_network *network = endpoint->network;
    const char *refusal = hs_network_why_full(endpoint);
    hs_grpc_connection *connection = refusal ? NULL : calloc(1, sizeof *connection);

    (void)peer_length;
    if (!connection || uv_poll_init(network->loop, &connection->poll, fd) != 0) {
        free(connection);
        refuse(endpoint, fd, refusal ? refusal : "out of memory");
        return;
    }
    uv_timer_init(network->loop, &connection->timer);
    connection->poll.data = connection->timer.data = connection;
    connection->open_handles = 2;
    connection->grpc = endpoint->transport;
    connection->fd = fd;
    connection->peer = hs_peer_name_of(peer);
    connection->phase = HS_GRPC_AWAITING_PREFACE;
    connection->is_budgeted = hs_memory_take(HS_CONNECTION_MEMORY);
    connection->idle_since_ms = connection->blocked_since_ms = uv_now(network->loop);
    /* Up to a tenth less, so that connections that came together do not all come back together. */
    if (network->config->grpc_max_connection_seconds > 0)
        connection->old_at_ms =
            hs_grpc_due(uv_now(network->loop), network->config->grpc_max_connection_seconds *
                                                   (1 - (double)(hs_now_ns() % 101) / 1000));
    TAILQ_INIT(&connection->woken_calls);
    LIST_INSERT_HEAD(&connection->grpc->connections, connection, link);
    network->connections[HS_FOR_GRPC]++;
    set_options(fd, network->config);
    connection->is_broken =
        !hs_grpc_open_session(connection) || (endpoint->has_tls && !start_tls(connection));
    if (connection->is_broken)
        hs_grpc_close(connection);
    else
        on_ready(&connection->poll, 0, UV_READABLE);
}
