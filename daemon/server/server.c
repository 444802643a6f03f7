#include "daemon/server/server.h"

#include <signal.h>

#include "daemon/handlers/service.h"
#include "daemon/server/control.h"
#include "daemon/server/supervision.h"
#include "daemon/server/trimmer.h"

enum {
    MOST_COMPILERS = 4,
};

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

/* Each phase is one run of the loop, and uv_stop moves on to the next. */
enum phase {
    SERVING,
    LEAVING, /* unready, but serving until the load balancer has noticed */
    DRAINING,
    CLOSING,
};

struct server {
    const hs_config *config;
    uv_loop_t loop;
    uv_signal_t signals[HS_COUNT_OF(handled_signals)];
    size_t signal_count;
    uv_timer_t patience;

    hs_thread_pools pools;
    hs_service service;
    hs_supervision supervision;
    hs_control control;
    hs_trimmer trimmer;
    enum phase phase;
    bool has_started, load_failed, is_reloading;
    hs_error reload_failure; /* of the log or the credentials */
};

/* Reloading */

static void note_failure(struct server *server, const hs_error *err, const char *consequence)
{
    hs_log(HS_LOG_ERROR, "%s; %s", err->message, consequence);
    server->reload_failure = *err;
}

/* NULL if all went well. */
static const hs_error *find_reload_failure(const struct server *server)
{
    const hs_service *service = &server->service;

    for (size_t i = 0; i < service->repository.count; i++)
        if (service->repository.rows[i].model->failure.status != HS_OK)
            return &service->repository.rows[i].model->failure;
    if (service->updater.scan_failure.status != HS_OK)
        return &service->updater.scan_failure;
    return server->reload_failure.status != HS_OK ? &server->reload_failure : NULL;
}

static void end_reload(struct server *server)
{
    const hs_error *failure = find_reload_failure(server);
    hs_error outcome;

    server->is_reloading = false;
    hs_supervision_enter(&server->supervision, HS_RUNNING);
    hs_repository_summarise(&server->service.repository, &outcome);
    if (failure) {
        hs_error_append(&outcome, ": %s", failure->message);
        outcome.status = failure->status;
    }
    hs_control_answer(&server->control, &outcome);
}

static void on_progress(void *context)
{
    struct server *server = context;

    if (server->is_reloading && !hs_updater_has_operation(&server->service.updater, HS_RELOAD_ALL))
        end_reload(server);
    hs_supervision_update(&server->supervision);
}

static void reload(struct server *server, const char *cause)
{
    hs_error err;

    hs_log(HS_LOG_INFO, "%s: reloading", cause);
    if (server->has_started)
        hs_supervision_enter(&server->supervision, HS_RELOADING);
    server->is_reloading = true;
    server->reload_failure.status = HS_OK;
    if (hs_log_reopen(&err) != HS_OK)
        note_failure(server, &err, "the old file stays in use");
    if (hs_credentials_read(&server->service.credentials, &err) != HS_OK)
        note_failure(server, &err, "what it held before stays in force");
    if (!hs_updater_submit(&server->service.updater, HS_RELOAD_ALL, "", NULL)) {
        hs_error_set(&err, HS_NO_MEMORY, "out of memory");
        note_failure(server, &err, "the reload is given up");
        on_progress(server);
    }
}

static void on_reload_asked(void *server)
{
    reload(server, "hotshape reload");
}

/* Signals */

static void on_signal(uv_signal_t *handle, int number)
{
    struct server *server = handle->data;

    /* Supervisors may repeat SIGTERM, and mean nothing by it. A second Ctrl-C means "now". */
    if (number == SIGHUP && server->phase == SERVING)
        reload(server, "SIGHUP");
    else if (server->phase == SERVING || (server->phase != CLOSING && number == SIGINT))
        uv_stop(&server->loop);
}

static hs_status watch_signals(struct server *server, hs_error *err)
{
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

static void block_signals(void)
{
    sigset_t held;

    sigemptyset(&held);
    for (size_t i = 0; i < HS_COUNT_OF(handled_signals); i++)
        sigaddset(&held, handled_signals[i]);
    pthread_sigmask(SIG_BLOCK, &held, NULL);
}

static void unwatch_signals(struct server *server)
{
    /* Closing a watcher brings back the signal's default action, which would spoil the exit status. */
    block_signals();
    for (size_t i = 0; i < HS_COUNT_OF(handled_signals); i++) {
        if (i < server->signal_count)
            uv_close((uv_handle_t *)&server->signals[i], NULL);
        signal(handled_signals[i], SIG_IGN); /* a delegate's threads may not have blocked it */
    }
}

/* Starting and stopping */

static void on_started(void *context, bool viable)
{
    struct server *server = context;
    hs_error summary;

    if (!viable) {
        server->load_failed = true;
        uv_stop(&server->loop);
        return;
    }
    server->has_started = true;
    hs_network_admit(&server->service.network);
    hs_repository_summarise(&server->service.repository, &summary);
    hs_log(HS_LOG_INFO, "start-up is complete: %s", summary.message);
    hs_supervision_enter(&server->supervision, HS_RUNNING);
}

static void on_out_of_patience(uv_timer_t *patience)
{
    hs_log(HS_LOG_WARNING, "stop_timeout_seconds has passed; giving up on the requests that are left");
    uv_stop(patience->loop);
}

static void on_delay_passed(uv_timer_t *patience)
{
    uv_stop(patience->loop);
}

static void leave(struct server *server)
{
    const double seconds = server->config->drain_delay_seconds;

    hs_supervision_enter(&server->supervision, HS_STOPPING);
    hs_control_close(&server->control);
    /* No load balancer has chosen a server that was never ready. */
    if (seconds <= 0 || !server->has_started)
        return;
    server->phase = LEAVING;
    server->service.network.is_leaving = true;
    hs_log(HS_LOG_INFO, "no longer ready, but serving for %g s more", seconds);
    uv_timer_start(&server->patience, on_delay_passed, (uint64_t)(seconds * 1000), 0);
    uv_run(&server->loop, UV_RUN_DEFAULT);
}

static void drain(struct server *server)
{
    hs_network_stop_listening(&server->service.network, false);
    hs_http_begin_drain(server->service.http);
    hs_grpc_begin_drain(server->service.grpc);
    hs_network_begin_drain(&server->service.network);
    hs_log(HS_LOG_INFO, "stopping");
    server->phase = DRAINING;
    hs_updater_stop(&server->service.updater);
    hs_recovery_stop(&server->service.recovery);
    uv_timer_start(&server->patience, on_out_of_patience,
                   (uint64_t)(server->config->stop_timeout_seconds * 1000), 0);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    server->service.network.is_draining = false;
    uv_close((uv_handle_t *)&server->patience, NULL);
}

static hs_status start_pools(struct server *server, hs_error *err)
{
    const hs_config *config = server->config;
    hs_thread_pools *pools = &server->pools;
    const struct {
        hs_thread_pool **pool;
        const char *name;
        size_t teams, team_size;
        bool is_strict;
    } table[] = {
        {&pools->workers, "hs-worker", config->workers, config->threads, config->limits_runs},
        {&pools->decoders, "hs-decoder", config->workers * (config->splits_teams ? config->threads : 1), 1,
         false},
        {&pools->compilers, "hs-compiler", HS_MIN(config->workers, MOST_COMPILERS), 1, false},
        {&pools->loader, "hs-loader", 1, 1, true},
        {&pools->demand_loaders, "hs-demand", HS_MOST_DEMANDED_LOADS, 1, true},
        {&pools->unloader, "hs-unloader", 1, 1, true},
    };

    for (size_t i = 0; i < HS_COUNT_OF(table); i++) {
        const hs_cpu_sharing shape = {
            .teams = table[i].teams, .team_size = table[i].team_size, .is_strict = table[i].is_strict};

        HS_TRY(hs_thread_pool_start(&server->loop, table[i].name, shape, table[i].pool, err));
    }
    return HS_OK;
}

static void on_repository_changed(hs_repository *repository)
{
    hs_service *service = HS_CONTAINER_OF(repository, hs_service, repository);

    hs_residency_notice(&service->residency);
    hs_recovery_notice(&service->recovery);
}

static hs_status run(struct server *server, hs_sources *sources, hs_error *err)
{
    hs_service *service = &server->service;

    HS_TRY(hs_credentials_read(&service->credentials, err));
    HS_TRY(watch_signals(server, err));
    HS_TRY(start_pools(server, err));
    hs_residency_start(&service->residency, &server->loop);
    hs_recovery_start(&service->recovery, &server->loop);
    HS_TRY(hs_reclaiming_start(&service->reclaiming, &server->loop, err));
    HS_TRY(hs_scheduler_start(&service->scheduler, server->config, &server->loop, &server->pools, err));
    HS_TRY(hs_network_open(&service->network, &server->loop, &service->credentials, err));
    HS_TRY(hs_http_start(&service->network, hs_service_handler(service), &service->http, err));
    HS_TRY(hs_grpc_start(&service->network, hs_service_grpc_handler(service), &service->grpc_counts,
                         &service->grpc, err));
    HS_TRY(hs_control_open(&server->control, &server->loop, err));
    hs_supervision_start(&server->supervision, &server->loop);
    hs_trimmer_start(&server->trimmer, &server->loop, server->config->max_memory_bytes);
    HS_TRY(hs_updater_start(&service->updater, &server->loop, sources, err));
    uv_run(&server->loop, UV_RUN_DEFAULT);
    uv_timer_init(&server->loop, &server->patience);
    leave(server);
    drain(server);
    if (server->load_failed)
        return hs_fail(err, HS_INVALID, "not serving, because a model that was asked for failed to load");
    return HS_OK;
}

/* What one thread pool hands back may go on to another. */
static void wait_for_pools(struct server *server)
{
    const hs_thread_pools *pools = &server->pools;

    while (!hs_thread_pool_is_idle(pools->workers) || !hs_thread_pool_is_idle(pools->decoders) ||
           !hs_thread_pool_is_idle(pools->compilers) || !hs_thread_pool_is_idle(pools->loader) ||
           !hs_thread_pool_is_idle(pools->demand_loaders) || !hs_thread_pool_is_idle(pools->unloader))
        uv_run(&server->loop, UV_RUN_ONCE);
}

/* Undoes as much as `run` did. Clients are answered before anything that may take long is waited for. */
static void shut_down(struct server *server)
{
    hs_service *service = &server->service;

    server->phase = CLOSING;
    hs_control_close(&server->control);
    hs_supervision_stop(&server->supervision);
    hs_trimmer_stop(&server->trimmer);
    hs_updater_stop(&service->updater);
    hs_recovery_stop(&service->recovery);
    hs_network_stop_listening(&service->network, true);
    if (service->http)
        hs_http_stop(service->http);
    hs_grpc_stop(service->grpc);
    hs_network_close(&service->network);
    hs_residency_stop(&service->residency);
    wait_for_pools(server);
    hs_sequences_clear(&service->scheduler.sequences);
    hs_repository_clear(&service->repository);
    wait_for_pools(server);
    hs_reclaiming_stop(&service->reclaiming);
    hs_thread_pool_stop(server->pools.unloader);
    hs_thread_pool_stop(server->pools.demand_loaders);
    hs_thread_pool_stop(server->pools.loader);
    hs_thread_pool_stop(server->pools.compilers);
    hs_thread_pool_stop(server->pools.decoders);
    hs_thread_pool_stop(server->pools.workers);
    hs_scheduler_stop(&service->scheduler);
    unwatch_signals(server);
    uv_run(&server->loop, UV_RUN_DEFAULT);
    hs_http_free(service->http);
    hs_grpc_free(service->grpc);
    hs_credentials_free(&service->credentials);
}

hs_status hs_serve(const hs_search *search, hs_sources *sources, hs_devices *devices, hs_error *err)
{
    struct server server = {
        .config = search->config,
        .supervision = {.updater = &server.service.updater, .liveness = &server.service.liveness},
        .control = {.on_asked = on_reload_asked, .context = &server}};
    hs_repository *repository = &server.service.repository;
    int fault = uv_loop_init(&server.loop);

    if (fault != 0)
        return hs_fail(err, HS_IO, "cannot start the event loop: %s", uv_strerror(fault));
    server.service = (hs_service){
        .credentials = {.config = search->config},
        .repository = {.config = search->config, .pools = &server.pools, .on_change = on_repository_changed},
        .residency = {.repository = repository, .devices = devices},
        .devices = devices,
        .recovery = {.repository = repository, .loading = {.devices = devices}},
        .reclaiming = {.residency = &server.service.residency},
        .liveness = {.config = search->config, .pools = &server.pools},
        .updater = {.repository = repository,
                    .loading = {.devices = devices},
                    .search = search,
                    .on_started = on_started,
                    .on_progress = on_progress,
                    .context = &server},
        .search = search,
        .start_seconds = (double)time(NULL),
    };

    hs_status status = run(&server, sources, err);

    shut_down(&server);
    uv_loop_close(&server.loop);
    return status;
}
