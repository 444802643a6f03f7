/* http.c - starts libmicrohttpd, runs it from the loop, and stops it. */
#include <gnutls/abstract.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/http/library.h"
#include "daemon/http/state.h"

enum {
    SWEEP_MS = 500,
    HANGUP_POLL_MS = 20,
    RUNS_TO_ANSWER = 3, /* to resume a connection, and write short headers and a short body */
};

/* Running */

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
    hs_network_check_drained(http->network);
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
}

static void on_hangup_timer(uv_timer_t *hangup_timer)
{
    hs_http *http = hangup_timer->data;

    hs_hangups_report(&http->hangups, hs_connection_on_hangup);
    if (http->network->http_requests == 0)
        uv_timer_stop(hangup_timer);
}

void hs_http_poll_hangups(hs_http *http)
{
    if (!uv_is_active((uv_handle_t *)&http->hangup_timer))
        uv_timer_start(&http->hangup_timer, on_hangup_timer, HANGUP_POLL_MS, HANGUP_POLL_MS);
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
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)HS_MAX(frontend->http->network->max_connections, HS_MONITOR_CONNECTIONS),
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)frontend->http->config->idle_timeout_seconds,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HS_CONNECTION_MEMORY,
        MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
        MHD_OPTION_STRICT_FOR_CLIENT, checks_lines,
        is_tls ? MHD_OPTION_HTTPS_CERT_CALLBACK : MHD_OPTION_END, find_no_certificate,
        MHD_OPTION_HTTPS_PRIORITIES, HS_TLS_PRIORITIES,
        MHD_OPTION_END);
    /* clang-format on */
}

static hs_status start_frontend(hs_frontend *frontend, hs_error *err)
{
    struct MHD_Daemon *daemon = start_daemon(frontend);

    if (!daemon || uv_poll_init(frontend->http->network->loop, &frontend->poll,
                                MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd) != 0) {
        MHD_stop_daemon(daemon);
        return hs_fail(err, HS_IO, "libmicrohttpd did not start; log_level \"debug\" shows why");
    }
    frontend->daemon = daemon;
    frontend->poll.data = frontend->http;
    uv_poll_start(&frontend->poll, UV_READABLE, on_ready);
    return HS_OK;
}

static hs_status serve_endpoints(hs_http *http, hs_error *err)
{
    hs_network *network = http->network;

    if (!hs_hangups_open(&http->hangups))
        return hs_fail(err, HS_IO, "cannot watch connections: %m");
    for (hs_endpoint *each = network->endpoints; each < network->endpoints + network->endpoint_count;
         each++) {
        hs_frontend *frontend = &http->frontends[each->use == HS_FOR_MONITORING ? HS_MONITOR_FRONTEND
                                                 : each->has_tls                ? HS_TLS_FRONTEND
                                                                                : HS_PLAIN_FRONTEND];

        if (each->use == HS_FOR_GRPC)
            continue;
        if (!frontend->daemon)
            HS_TRY(start_frontend(frontend, err));
        each->accept = hs_connection_accept;
        each->transport = frontend;
    }
    return HS_OK;
}

hs_status hs_http_start(hs_network *network, hs_http_handler handler, hs_http **out, hs_error *err)
{
    const hs_config *config = network->config;
    uv_loop_t *loop = network->loop;
    hs_http *http = malloc(sizeof *http);

    if (!http)
        return hs_out_of_memory(err);
    *http = (hs_http){.network = network, .config = config, .handler = handler};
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
    return serve_endpoints(http, err);
}

/* Stopping */

void hs_http_begin_drain(hs_http *http)
{
    /* Requests that have arrived but have not been read still count as accepted. */
    run(http);
    http->draining = !http->network->is_activated;
    hs_http_run_soon(http);
}

void hs_http_stop(hs_http *http)
{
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
}

void hs_http_free(hs_http *http)
{
    free(http);
}
