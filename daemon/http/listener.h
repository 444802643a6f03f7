/* listener.h - one listening socket, TCP or Unix, that hands its connections on.
 *
 * Ownership: the callback owns each descriptor that it is given. The listener's memory must stay until the
 *            loop has run once after hs_listener_close. It borrows the address.
 * Threads:   the loop's. */
#ifndef HS_DAEMON_LISTENER_H
#define HS_DAEMON_LISTENER_H

#include <sys/socket.h>
#include <uv.h>

#include "daemon/config/address.h"

typedef void hs_accept_callback(void *context, int fd, const struct sockaddr *peer, socklen_t peer_length);

typedef struct hs_listener {
    const hs_address *address;
    const char *remark; /* follows the address in the log */
    hs_accept_callback *on_accept;
    void *context;
    bool shares_port; /* with another, so that [::] must leave IPv4 alone */

    int fd;
    uv_poll_t poll;
    uv_timer_t retry;
} hs_listener;

/* The first five fields must be set. Logs the address, with the port that the system chose for port 0. */
hs_status hs_listener_open(hs_listener *listener, uv_loop_t *loop, hs_error *err);
/* Hands on the connections that are already waiting, since their clients believe they were accepted. A
 * second call does nothing. */
void hs_listener_close(hs_listener *listener);

#endif
