/* http.c - starts libmicrohttpd, runs it from the loop, and stops it. */
#include <gnutls/abstract.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "daemon/http/library.h"
#include "daemon/http/state.h"

enum {
    SPARE_DESCRIPTORS = HS_MAX_LINGERING + HS_MONITOR_CONNECTIONS + 64,
    SWEEP_MS = 500,
    HANGUP_POLL_MS = 20,
    LAST_CALL_MS = 1000, /* for a client that has connected, and may be about to send */
    RUNS_TO_ANSWER = 3,  /* to resume a connection, and write short headers and a short body */
};

/* Running */

static bool has_finished(const hs_http *http)
{
    return http->is_finishing && http->transactions == 0 &&
           (uv_now(http->loop) >= http->finish_ms ||
            http->frontends[HS_PLAIN_FRONTEND].connections + http->frontends[HS_TLS_FRONTEND].connections ==
                0);
}

static void run(hs_http *http)
{
    MHD_UNSIGNED_LONG_LONG timeout_ms;

    uv_idle_stop(&http->soon);
    hs_connections_begin_turn(http);
    for (const hs_frontend *frontend = http->frontends; frontend < http->frontends + HS_FRONTEND_COUNT;
         frontend++) {
        if (!frontend->daemon)
            continue;
        MHD_run(frontend->daemon);
        /* Any other timeout is an idle connection's, counted in seconds, for which the sweep is soon enough.
         */
        if (MHD_get_timeout(frontend->daemon, &timeout_ms) == MHD_YES && timeout_ms == 0)
            hs_http_run_soon(http);
    }
    if (has_finished(http))
        uv_stop(http->loop);
}

static void on_soon(uv_idle_t *soon)
{
    run(soon->data);
}

void hs_http_run_soon(hs_http *http)
{
    uv_idle_start(&http->soon, on_soon);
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
    hs_connections_expire(http);
    hs_hangups_report(&http->hangups, hs_connection_on_hangup);
    hs_linger_expire(&http->lingering, uv_now(http->loop));
}

static void on_hangup_timer(uv_timer_t *hangup_timer)
{
    hs_http *http = hangup_timer->data;

    hs_hangups_report(&http->hangups, hs_connection_on_hangup);
    if (http->transactions == 0)
        uv_timer_stop(hangup_timer);
}

void hs_http_poll_hangups(hs_http *http)
{
    if (!uv_is_active((uv_handle_t *)&http->hangup_timer))
        uv_timer_start(&http->hangup_timer, on_hangup_timer, HANGUP_POLL_MS, HANGUP_POLL_MS);
}

hs_http_load hs_http_measure(const hs_http *http)
{
    hs_http_load load = {.connections = 0,
                         .bytes_in_flight = http->budget.bytes_in_flight,
                         .refused_connections = http->refused_connections,
                         .timed_out_connections = http->timed_out_connections};

    for (int i = 0; i < HS_FRONTEND_COUNT; i++)
        load.connections += http->frontends[i].connections;
    return load;
}

/* Starting */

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

/* libmicrohttpd wants a certificate or a way to one, and cannot change it. So it gets a way that leads
 * nowhere, and each connection is given the current certificate as it opens. */
static int find_no_certificate(gnutls_session_t session, const gnutls_datum_t *issuers, int issuer_count,
                               const gnutls_pk_algorithm_t *algorithms, int algorithm_count,
                               gnutls_pcert_st **out_chain, unsigned *out_length, gnutls_privkey_t *out_key)
{
    (void)session, (void)issuers, (void)issuer_count, (void)algorithms, (void)algorithm_count;
    *out_chain = NULL;
    *out_length = 0;
    *out_key = NULL;
    return -1;
}

static struct MHD_Daemon *start_daemon(hs_frontend *frontend)
{
    const bool is_tls = frontend->kind == HS_TLS_FRONTEND;
    /* Otherwise 1.0 opens an added connection only in its next run. Until then it would be missing from our
     * count, and a drain would not know of its request. */
    const unsigned threading = hs_mhd_is_before_1_0() ? 0 : MHD_USE_NO_THREAD_SAFETY;
    /* 1.0 then refuses folded lines and bare LFs. For 0.9, fields.c does. */
    const int checks_lines = !hs_mhd_is_before_1_0();

    /* clang-format off */
    return MHD_start_daemon(
        MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_ERROR_LOG |
            threading | (is_tls ? MHD_USE_TLS : 0),
        0, NULL, NULL, hs_transaction_advance, frontend,
        MHD_OPTION_EXTERNAL_LOGGER, on_log, NULL,
        MHD_OPTION_NOTIFY_COMPLETED, hs_transaction_end, frontend,
        MHD_OPTION_NOTIFY_CONNECTION, hs_connection_notify, frontend,
        MHD_OPTION_URI_LOG_CALLBACK, hs_connection_on_request_line, frontend,
        MHD_OPTION_UNESCAPE_CALLBACK, keep_encoded, NULL,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)HS_MAX(frontend->http->max_connections, HS_MONITOR_CONNECTIONS),
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)frontend->http->config->idle_timeout_seconds,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HS_CONNECTION_MEMORY,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_STRICT_FOR_CLIENT, checks_lines,
        is_tls ? MHD_OPTION_HTTPS_CERT_CALLBACK : MHD_OPTION_END, find_no_certificate,
        MHD_OPTION_HTTPS_PRIORITIES, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1",
        MHD_OPTION_END);
    /* clang-format on */
}

static hs_status start_frontend(hs_frontend *frontend, hs_error *err)
{
    struct MHD_Daemon *daemon = start_daemon(frontend);

    if (!daemon || uv_poll_init(frontend->http->loop, &frontend->poll,
                                MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd) != 0) {
        MHD_stop_daemon(daemon);
        return hs_fail(err, HS_IO, "libmicrohttpd did not start; log_level \"debug\" shows why");
    }
    frontend->daemon = daemon;
    frontend->poll.data = frontend->http;
    uv_poll_start(&frontend->poll, UV_READABLE, on_ready);
    return HS_OK;
}

static bool shares_port(const hs_addresses *all, const hs_address *address)
{
    for (const hs_address *other = all->at; other < all->at + all->count; other++)
        if (other != address && other->port && address->port && strcmp(other->port, address->port) == 0)
            return true;
    return false;
}

/* With no address, it adopts `passed_fd`. */
static hs_status listen_on(hs_http *http, const hs_address *address, int passed_fd, hs_frontend_kind kind,
                           hs_error *err)
{
    static const char *const remarks[HS_FRONTEND_COUNT] = {"", " with TLS", " for health and metrics"};
    const hs_addresses *siblings =
        kind == HS_MONITOR_FRONTEND ? &http->config->monitor_listen : &http->config->listen;
    hs_endpoint *endpoint = &http->endpoints[http->endpoint_count];
    hs_listener *listener = &endpoint->listener;
    hs_frontend *frontend = &http->frontends[kind];

    if (!frontend->daemon)
        HS_TRY(start_frontend(frontend, err));
    *listener = (hs_listener){.address = address,
                              .remark = remarks[kind],
                              .on_accept = hs_connection_accept,
                              .context = endpoint,
                              .shares_port = address && shares_port(siblings, address)};
    HS_TRY(address ? hs_listener_open(listener, http->loop, err)
                   : hs_listener_adopt(listener, passed_fd, http->loop, err));
    endpoint->frontend = frontend;
    /* Any other address was opened to others on purpose, and they have names for it that we cannot know. */
    endpoint->checks_hosts = hs_socket_name_of(listener->fd).is_loopback &&
                             (kind == HS_MONITOR_FRONTEND || !http->config->keys_file);
    http->endpoint_count++;
    if (kind == HS_MONITOR_FRONTEND)
        hs_listener_accept(listener);
    return HS_OK;
}

static hs_frontend_kind frontend_for(const hs_config *config, bool is_for_monitoring, bool is_unix)
{
    if (is_for_monitoring)
        return HS_MONITOR_FRONTEND;
    return config->tls_certificate && !is_unix ? HS_TLS_FRONTEND : HS_PLAIN_FRONTEND;
}

static hs_status listen_on_passed(hs_http *http, const hs_passed_sockets *passed, hs_error *err)
{
    const hs_addresses *monitors = &http->config->monitor_listen;

    for (int i = 0; i < passed->count; i++) {
        const hs_socket_name name = hs_socket_name_of(passed->at[i].fd);
        bool is_for_monitoring = passed->at[i].is_for_monitoring;

        for (int j = 0; j < monitors->count; j++)
            is_for_monitoring |= strcmp(monitors->at[j].text, name.text) == 0;
        http->is_activated |= !is_for_monitoring;
        HS_TRY(listen_on(http, NULL, passed->at[i].fd,
                         frontend_for(http->config, is_for_monitoring, name.is_unix), err));
    }
    return HS_OK;
}

static bool was_passed(const hs_passed_sockets *passed, const hs_address *address)
{
    for (int i = 0; i < passed->count; i++)
        if (strcmp(hs_socket_name_of(passed->at[i].fd).text, address->text) == 0)
            return true;
    return false;
}

static hs_status listen_on_each(hs_http *http, const hs_addresses *addresses, const hs_passed_sockets *passed,
                                hs_error *err)
{
    const bool is_for_monitoring = addresses == &http->config->monitor_listen;

    for (const hs_address *each = addresses->at; each < addresses->at + addresses->count; each++) {
        const hs_frontend_kind kind = frontend_for(http->config, is_for_monitoring, each->unix_path != NULL);

        if (was_passed(passed, each) || listen_on(http, each, -1, kind, err) == HS_OK)
            continue;
        if (passed->count > 0)
            hs_error_append(err,
                            "; systemd already listens on %s for this server, so give the address to it "
                            "instead: systemctl edit hotshape.socket",
                            hs_socket_name_of(passed->at[0].fd).text);
        return err->status;
    }
    return HS_OK;
}

static hs_status listen_on_all(hs_http *http, hs_error *err)
{
    const hs_config *config = http->config;
    hs_passed_sockets passed;

    if (!hs_hangups_open(&http->hangups))
        return hs_fail(err, HS_IO, "cannot watch connections: %m");
    HS_TRY(hs_passed_sockets_find(&passed, err));
    HS_TRY(listen_on_passed(http, &passed, err));
    if (!http->is_activated || !config->listen.is_default)
        HS_TRY(listen_on_each(http, &config->listen, &passed, err));
    return listen_on_each(http, &config->monitor_listen, &passed, err);
}

void hs_http_admit(hs_http *http)
{
    for (int i = 0; i < http->endpoint_count; i++)
        hs_listener_accept(&http->endpoints[i].listener);
}

static size_t connection_limit(const hs_config *config)
{
    size_t descriptors = hs_raise_descriptor_limit();
    size_t possible = descriptors - HS_MIN(descriptors / 2, SPARE_DESCRIPTORS);

    if (possible < config->max_connections)
        hs_log(HS_LOG_INFO, "the limit on open files allows %zu connections", possible);
    return HS_MIN(possible, config->max_connections);
}

hs_status hs_http_start(uv_loop_t *loop, const hs_credentials *credentials, hs_http_handler handler,
                        hs_http **out, hs_error *err)
{
    const hs_config *config = credentials->config;
    hs_http *http = malloc(sizeof *http);

    if (!http)
        return hs_out_of_memory(err);
    *http = (hs_http){
        .loop = loop,
        .config = config,
        .credentials = credentials,
        .handler = handler,
        .max_connections = connection_limit(config),
        .budget = {.max_body_bytes = config->max_body_bytes,
                   .max_bytes_in_flight = config->max_bytes_in_flight,
                   .bytes_in_flight = 0},
    };
    /* So that replicas do not make up the same ids. */
    if (getrandom(&http->next_request_id, sizeof http->next_request_id, GRND_NONBLOCK) < 0)
        http->next_request_id = hs_now_ns() << 20;
    for (hs_frontend_kind kind = 0; kind < HS_FRONTEND_COUNT; kind++)
        http->frontends[kind] = (hs_frontend){.http = http, .kind = kind};
    hs_hosts_init(&http->hosts, config);
    STAILQ_INIT(&http->paused);
    uv_idle_init(loop, &http->soon);
    uv_timer_init(loop, &http->sweep);
    uv_timer_init(loop, &http->hangup_timer);
    http->soon.data = http->sweep.data = http->hangup_timer.data = http;
    uv_timer_start(&http->sweep, on_sweep, SWEEP_MS, SWEEP_MS);
    *out = http;
    return listen_on_all(http, err);
}

/* Stopping */

static void close_listeners(hs_http *http, const hs_frontend *spared)
{
    for (int i = 0; i < http->endpoint_count; i++)
        if (http->endpoints[i].frontend != spared)
            hs_listener_close(&http->endpoints[i].listener);
}

void hs_http_begin_leaving(hs_http *http)
{
    http->is_leaving = true;
}

bool hs_http_is_leaving(const hs_http *http)
{
    return http->is_leaving;
}

void hs_http_begin_drain(hs_http *http)
{
    close_listeners(http, &http->frontends[HS_MONITOR_FRONTEND]);
    /* Requests that have arrived but have not been read still count as accepted. */
    run(http);
    http->is_leaving = http->is_finishing = true;
    http->draining = !http->is_activated;
    http->finish_ms = http->is_activated ? uv_now(http->loop) + LAST_CALL_MS : 0;
}

void hs_http_finish_drain(hs_http *http)
{
    hs_http_run_soon(http);
    uv_run(http->loop, UV_RUN_DEFAULT);
}

void hs_http_stop(hs_http *http)
{
    close_listeners(http, NULL);
    http->stopped = true;
    hs_connections_begin_turn(http);
    for (const hs_connection *each = LIST_FIRST(&http->connections); each; each = LIST_NEXT(each, link))
        if (hs_transaction_is_waiting(each->transaction))
            hs_transaction_give_up(each->transaction, HS_SERVER_STOPPED);
    for (hs_frontend *frontend = http->frontends; frontend < http->frontends + HS_FRONTEND_COUNT;
         frontend++) {
        if (!frontend->daemon)
            continue;
        /* Sends the last answers. Stopping with a connection still suspended would abort the process. */
        for (int turn = 0; turn < RUNS_TO_ANSWER; turn++)
            MHD_run(frontend->daemon);
        uv_close((uv_handle_t *)&frontend->poll, NULL);
        MHD_stop_daemon(frontend->daemon);
    }
    uv_close((uv_handle_t *)&http->soon, NULL);
    uv_close((uv_handle_t *)&http->sweep, NULL);
    uv_close((uv_handle_t *)&http->hangup_timer, NULL);
    hs_hangups_close(&http->hangups);
    hs_linger_expire(&http->lingering, UINT64_MAX);
}

void hs_http_free(hs_http *http)
{
    free(http);
}
