/* network.h - what the transports share: the listeners, the limits on connections and bodies, and the steps
 * of a stop.
 *
 * Ownership: the credentials are borrowed. The network must not move, and must outlast every body and one run
 *            of the loop after hs_network_close.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_NETWORK_H
#define HS_DAEMON_NETWORK_H

#include "daemon/net/credentials.h"
#include "daemon/net/exchange.h"
#include "daemon/net/linger.h"
#include "daemon/net/listener.h"
#include "daemon/system/activation.h"

#define HS_TLS_PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"

enum {
    HS_CONNECTION_MEMORY = 64 << 10, /* for headers and buffers */
    /* allowed on top of max_connections, so that a full server can still be monitored */
    HS_MONITOR_CONNECTIONS = 64,
};

typedef struct hs_network hs_network;

/* A listener, and how its clients are served. */
typedef struct hs_endpoint {
    hs_listener listener;
    hs_network *network;
    hs_socket_name name;
    hs_socket_use use;
    bool has_tls, checks_hosts;
    /* Its transport sets these. `accept` is given the endpoint as its context. */
    hs_accept_callback *accept;
    void *transport;
} hs_endpoint;

struct hs_network {
    uv_loop_t *loop;
    const hs_config *config;
    const hs_credentials *credentials;

    hs_endpoint endpoints[HS_SOCKET_USES * HS_MAX_ADDRESSES + HS_MAX_PASSED_SOCKETS];
    int endpoint_count;
    bool is_activated; /* systemd passed a socket for HTTP, which will outlast this process */

    hs_body_limits budget;
    size_t max_connections;
    /* The transports keep these counts. */
    size_t connections[HS_SOCKET_USES], http_requests;
    uint64_t timed_out_connections;

    uint64_t refused_connections, next_request_id;
    hs_lingering lingering;
    uv_timer_t sweep;

    bool is_leaving;    /* the server is no longer ready */
    bool is_draining;   /* the event loop stops when the last request ends */
    uint64_t finish_ms; /* while an HTTP client is connected, it does not stop before this time */
};

/* Listens on every address of the credentials' configuration, and on the sockets that systemd passed, which
 * replace the default address. Even after a failure, the network needs hs_network_close. */
hs_status hs_network_open(hs_network *network, uv_loop_t *loop, const hs_credentials *credentials,
                          hs_error *err);
/* Starts accepting on systemd's sockets. Until this call their clients wait in the backlog, so they are not
 * refused while the models load. */
void hs_network_admit(hs_network *network);
bool hs_network_serves(const hs_network *network, hs_socket_use use);
/* Returns NULL if the endpoint has room for another connection. Otherwise it counts a refusal, and returns
 * the reason. */
const char *hs_network_why_full(const hs_endpoint *endpoint);
size_t hs_network_connections(const hs_network *network);
/* Makes up an id for a request whose client gave none. */
void hs_network_name_request(hs_network *network, hs_request_ids *ids);

/* Closes the listeners. Those for monitoring stay unless `all` is set. */
void hs_network_stop_listening(hs_network *network, bool all);
/* From now on the event loop stops once every request that has begun is answered and sent. It does not wait
 * for idle HTTP connections, except briefly if systemd holds the sockets. */
void hs_network_begin_drain(hs_network *network);
/* A transport calls this when a request or a connection may have ended. */
void hs_network_check_drained(hs_network *network);
/* Call this after the transports have stopped. The network may still be {0}. */
void hs_network_close(hs_network *network);

#endif
