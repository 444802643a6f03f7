/* linger.h - closes sockets whose clients may still be sending.
 *
 * Closing with unread bytes resets the connection, and the client loses the refusal that it was sent. So such
 * a socket is read and ignored until the client closes it, or time is up.
 *
 * Ownership: the set starts as {0}, and owns the descriptors that it is given.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_LINGER_H
#define HS_DAEMON_LINGER_H

#include <sys/queue.h>
#include <uv.h>

enum {
    HS_MAX_LINGERING = 64, /* beyond this many, a socket is closed at once */
};

typedef struct hs_lingering {
    LIST_HEAD(, hs_lingerer) sockets;
    int count;
} hs_lingering;

void hs_linger(hs_lingering *set, uv_loop_t *loop, int fd);
/* Closes the sockets whose time has run out by `now_ms`, on the event loop's clock. */
void hs_linger_expire(hs_lingering *set, uint64_t now_ms);

#endif
