/* deadline.h - when a request's time is up, and what its client is then told. */
#ifndef HS_DAEMON_DEADLINE_H
#define HS_DAEMON_DEADLINE_H

#include <uv.h>

#include "daemon/config/config.h"

typedef struct hs_deadline {
    uint64_t limit_ns, due_ns;
    bool is_clients; /* the client asked for less time than the server allows */
} hs_deadline;

/* `client_limit_us` is 0 if the client set none. */
static inline hs_deadline hs_deadline_of(const hs_config *config, uint64_t arrived_ns,
                                         uint64_t client_limit_us)
{
    const uint64_t servers_ns = (uint64_t)(config->request_timeout_seconds * 1e9);
    const bool is_clients = client_limit_us > 0 && client_limit_us <= servers_ns / 1000;
    const uint64_t limit_ns = is_clients ? 1000 * client_limit_us : servers_ns;

    return (hs_deadline){.limit_ns = limit_ns, .due_ns = arrived_ns + limit_ns, .is_clients = is_clients};
}

static inline hs_status hs_refuse_late(hs_deadline deadline, hs_error *err)
{
    return hs_fail(err, HS_CANCELLED, "the request took more than %g s (%s)", (double)deadline.limit_ns / 1e9,
                   deadline.is_clients ? "its \"timeout\" parameter"
                                       : "the server's request_timeout_seconds");
}

/* Starts a timer for a time by hs_now_ns. libuv's clock drops the part of a millisecond, so one more keeps
 * the timer from being early. */
static inline void hs_timer_start_at(uv_timer_t *timer, uv_timer_cb callback, uint64_t due_ns)
{
    const uint64_t due_ms = due_ns / 1000000 + 1;

    uv_timer_start(timer, callback, due_ms - HS_MIN(uv_now(timer->loop), due_ms), 0);
}

#endif
