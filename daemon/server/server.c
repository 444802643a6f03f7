#include "daemon/server/server.h"

#include <signal.h>

#include "daemon/server/service.h"
#include "daemon/system/notify.h"

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

/* Each stage is one run of the loop, and uv_stop moves on to the next. */
enum stage {
    SERVING,
    DRAINING,
    CLOSING,
};

struct server {
    const hs_config *config;
    uv_loop_t loop;
    uv_signal_t signals[HS_COUNT_OF(handled_signals)];
    size_t signal_count;
    uv_timer_t patience;

    hs_worker_pool *pool;
    hs_http *http;
    hs_listener listener;
    hs_service service;
    enum stage stage;
    bool load_failed;
};

static void on_signal(uv_signal_t *handle, int number)
{
    struct server *server = handle->data;

    /* Supervisors may repeat SIGTERM, and mean nothing by it. A second Ctrl-C means "now". */
    if (number == SIGHUP)
        hs_log(HS_LOG_WARNING, "SIGHUP is ignored: this version loads models only when it starts");
    else if (server->stage == SERVING || (server->stage == DRAINING && number == SIGINT))
        uv_stop(&server->loop);
}

static hs_status watch_signals(struct server *server, hs_error *err)
{
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < HS_COUNT_OF(handled_signals); i++) {
        uv_signal_t *handle = &server->signals[i];
        int fault = uv_signal_init(&server->loop, handle);

        if (fault != 0)
            return hs_fail(err, HS_IO, "cannot watch for signals: %s", uv_strerror(fault));
        server->signal_count++;
        handle->data = server;
        uv_signal_start(handle, on_signal, handled_signals[i]);
    }
    return HS_OK;
}

static void unwatch_signals(struct server *server)
{
    sigset_t held;

    /* Closing a watcher brings back the signal's default action, which would spoil the exit status. */
    sigemptyset(&held);
    for (size_t i = 0; i < HS_COUNT_OF(handled_signals); i++)
        sigaddset(&held, handled_signals[i]);
    pthread_sigmask(SIG_BLOCK, &held, NULL);
    for (size_t i = 0; i < server->signal_count; i++)
        uv_close((uv_handle_t *)&server->signals[i], NULL);
}

static void on_loaded(void *context, bool viable)
{
    struct server *server = context;
    const hs_repository *repository = &server->service.repository;
    size_t ready = 0;

    if (!viable) {
        server->load_failed = true;
        uv_stop(&server->loop);
        return;
    }
    for (size_t i = 0; i < repository->count; i++)
        ready += repository->entries[i].state == HS_READY;
    hs_log(HS_LOG_INFO, "start-up is complete: %zu of %zu models ready", ready, repository->count);
    hs_notify("READY=1");
}

static void on_out_of_patience(uv_timer_t *patience)
{
    hs_log(HS_LOG_WARNING, "stop_timeout_seconds has passed; giving up on the requests that are left");
    uv_stop(patience->loop);
}

static void drain(struct server *server)
{
    hs_log(HS_LOG_INFO, "stopping");
    hs_notify("STOPPING=1");
    server->stage = DRAINING;
    hs_repository_cancel(&server->service.repository);
    uv_timer_init(&server->loop, &server->patience);
    uv_timer_start(&server->patience, on_out_of_patience,
                   (uint64_t)(server->config->stop_timeout_seconds * 1000), 0);
    hs_http_drain(server->http);
    uv_close((uv_handle_t *)&server->patience, NULL);
}

static hs_status run(struct server *server, const hs_loader *loader, const hs_sources *sources, hs_error *err)
{
    const hs_config *config = server->config;
    hs_service *service = &server->service;

    HS_TRY(watch_signals(server, err));
    HS_TRY(hs_worker_pool_start(&server->loop, config->workers, &server->pool, err));
    HS_TRY(hs_http_start(&server->loop, config, hs_service_handle, service, &server->http, err));
    *service = (hs_service){
        .repository = {.loader = *loader, .pool = server->pool, .on_loaded = on_loaded, .context = server},
        .scheduler = {.config = config, .loop = &server->loop, .pool = server->pool},
    };
    server->listener =
        (hs_listener){.address = &config->listen, .on_accept = hs_http_accept, .context = server->http};
    HS_TRY(hs_listener_open(&server->listener, &server->loop, err));

    hs_status status = hs_repository_start(&service->repository, &server->loop, sources, err);

    if (status == HS_OK)
        uv_run(&server->loop, UV_RUN_DEFAULT);
    hs_listener_close(&server->listener);
    HS_TRY(status);
    drain(server);
    if (server->load_failed)
        return hs_fail(err, HS_INVALID, "not serving, because a model that was asked for failed to load");
    return HS_OK;
}

/* Undoes as much as `run` did. Clients are answered before anything that may take long is waited for. */
static void shut_down(struct server *server)
{
    server->stage = CLOSING;
    hs_scheduler_stop(&server->service.scheduler);
    if (server->http)
        hs_http_stop(server->http);
    hs_repository_stop(&server->service.repository);
    if (server->pool)
        hs_worker_pool_stop(server->pool);
    unwatch_signals(server);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    hs_repository_free(&server->service.repository);
}

hs_status hs_serve(const hs_loader *loader, const hs_sources *sources, hs_error *err)
{
    struct server server = {.config = loader->config};
    int fault = uv_loop_init(&server.loop);

    if (fault != 0)
        return hs_fail(err, HS_IO, "cannot start the event loop: %s", uv_strerror(fault));

    hs_status status = run(&server, loader, sources, err);

    shut_down(&server);
    uv_loop_close(&server.loop);
    return status;
}
