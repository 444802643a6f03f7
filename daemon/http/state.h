/* state.h - what the parts of the HTTP server share. http.c drives libmicrohttpd, connection.c follows each
 * socket, and transaction.c each request.
 *
 * Threads: only the event loop's thread. */
#ifndef HS_DAEMON_HTTP_STATE_H
#define HS_DAEMON_HTTP_STATE_H

#include <microhttpd.h>

#include "daemon/http/hosts.h"
#include "daemon/http/http.h"
#include "daemon/net/hangups.h"

typedef enum hs_frontend_kind {
    HS_PLAIN_FRONTEND,
    HS_TLS_FRONTEND,
    HS_MONITOR_FRONTEND,
    HS_FRONTEND_COUNT,
} hs_frontend_kind;

/* One instance of libmicrohttpd, which serves every listener of its kind. */
typedef struct hs_frontend {
    hs_http *http;
    hs_frontend_kind kind;
    struct MHD_Daemon *daemon; /* NULL if it has no listener */
    uv_poll_t poll;
} hs_frontend;

typedef struct hs_connection {
    LIST_ENTRY(hs_connection) link;
    STAILQ_ENTRY(hs_connection) paused_link;
    hs_frontend *frontend;
    hs_socket_use use;
    struct MHD_Connection *handle;
    int fd;
    hs_certificate *certificate;
    struct hs_transaction *transaction; /* NULL until a request's headers are whole */
    uint64_t deadline_ms;               /* when the client must next act, on the loop's clock */
    bool checks_hosts, is_http_1_0;
    bool is_budgeted, is_receiving, has_waited, was_probed, has_timed_out;

    /* The transaction's large parts, which are here so that a request need not allocate and clear them. */
    hs_error fault;
    hs_request_ids ids;
    char logged_method[16], logged_path[512]; /* libmicrohttpd may have reused its own copies by the end */
} hs_connection;

struct hs_http {
    hs_network *network;
    const hs_config *config;
    hs_http_handler handler;

    hs_frontend frontends[HS_FRONTEND_COUNT];
    const hs_endpoint *accepting; /* the endpoint of the connection that is being added */
    hs_hosts hosts;

    /* libmicrohttpd runs when its sockets are ready, when it left work undone, and at each sweep. */
    uv_idle_t soon;
    uv_timer_t sweep, hangup_timer;

    LIST_HEAD(, hs_connection) connections;
    STAILQ_HEAD(, hs_connection) paused;
    size_t readers; /* connections that have read part of a large body in this run of libmicrohttpd */
    hs_hangups hangups;
    bool draining; /* new requests are refused */
    bool stopped;
};

/* http.c */

/* Schedules a run of libmicrohttpd. It must not run from inside its own callbacks, and does not notice by
 * itself that it has work. */
void hs_http_run_soon(hs_http *http);
/* Starts polling for clients that have left. The polling stops when no request is open. */
void hs_http_poll_hangups(hs_http *http);

/* connection.c. The context of hs_connection_accept is an endpoint. The context of libmicrohttpd's callbacks
 * is a frontend. */

hs_accept_callback hs_connection_accept;
void hs_connection_notify(void *frontend, struct MHD_Connection *handle, void **state,
                          enum MHD_ConnectionNotificationCode event);
void *hs_connection_on_request_line(void *frontend, const char *target, struct MHD_Connection *handle);
/* Returns the state of a connection, or NULL if there was no memory for it. */
hs_connection *hs_connection_of(struct MHD_Connection *handle);
/* Sets the client's deadline to `idle_seconds` plus transfer_timeout_seconds from now. */
void hs_connection_allow_time(hs_connection *connection, size_t idle_seconds);
void hs_connections_expire(hs_http *http);
/* Call this after each piece of a body. It may pause the connection, so that others get their turn. */
void hs_connection_take_turn(hs_connection *connection, size_t bytes_to_come);
/* Resumes a few paused connections, or all of them once the server has stopped. */
void hs_connections_begin_turn(hs_http *http);
hs_hangup_callback hs_connection_on_hangup;

/* transaction.c. hs_transaction_advance and hs_transaction_end are libmicrohttpd's callbacks. */

enum MHD_Result hs_transaction_advance(void *frontend, struct MHD_Connection *handle, const char *path,
                                       const char *method, const char *version, const char *bytes,
                                       size_t *length, void **state);
void hs_transaction_end(void *frontend, struct MHD_Connection *handle, void **state,
                        enum MHD_RequestTerminationCode reason);
/* Whether the transaction, which may be NULL, is waiting for its answer. */
bool hs_transaction_is_waiting(const struct hs_transaction *transaction);
/* Answers a transaction that is waiting, and tells the holder of its responder that it is lost. */
void hs_transaction_give_up(struct hs_transaction *transaction, hs_loss loss);

#endif
