/* listener.h - one listening socket, TCP or Unix, that passes its connections to a callback.
 *
 * Ownership: the callback owns each descriptor that it is given. The listener's memory must stay until the
 *            loop has run once after hs_listener_close. It borrows the address.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_LISTENER_H
#define HS_DAEMON_LISTENER_H

#include <sys/socket.h>
#include <uv.h>

#include "daemon/config/address.h"

typedef void hs_accept_callback(void *context, int fd, const struct sockaddr *peer, socklen_t peer_length);

/* An address as the settings write it. */
typedef struct hs_socket_name {
    char text[128];
    bool is_unix, is_loopback;
} hs_socket_name;

hs_socket_name hs_socket_name_of(int fd);

/* A client's IP address, or "unix". */
typedef struct hs_peer_name {
    char text[64];
} hs_peer_name;

/* `address` may be NULL. */
hs_peer_name hs_peer_name_of(const struct sockaddr *address);

typedef struct hs_listener {
    const hs_address *address; /* NULL for a socket that systemd passed */
    const char *remark;        /* follows the address in the log */
    hs_accept_callback *on_accept;
    void *context;
    bool shares_port; /* another listener has the same port, so [::] must not take IPv4 too */

    int fd;
    uv_poll_t poll;
    uv_timer_t retry;
} hs_listener;

/* Opens the socket. The caller must have set `address`, `remark`, `on_accept`, `context` and `shares_port`.
 * It logs the address, with the port that the system chose for port 0. */
hs_status hs_listener_open(hs_listener *listener, uv_loop_t *loop, hs_error *err);
/* Works like hs_listener_open, for a socket that is already listening. Its connections wait until
 * hs_listener_accept is called. */
hs_status hs_listener_adopt(hs_listener *listener, int fd, uv_loop_t *loop, hs_error *err);
void hs_listener_accept(hs_listener *listener);
/* Closes the listener. Connections that are already waiting go to the callback, since their clients believe
 * that they were accepted. Those of an adopted socket stay there for the next server. A second call does
 * nothing. */
void hs_listener_close(hs_listener *listener);

#endif
