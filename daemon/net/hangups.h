/* hangups.h - finds the sockets whose clients have closed their side.
 *
 * libmicrohttpd does not watch a connection that waits for its answer. And its polling is edge-triggered, so
 * it misses a close that arrives together with the last bytes, and would keep the connection, and any part of
 * a body, until the idle timeout.
 *
 * Ownership: the sockets are borrowed. Each must be forgotten before it is closed.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_HANGUPS_H
#define HS_DAEMON_HANGUPS_H

#include <stdbool.h>

typedef struct hs_hangups {
    int epoll;
} hs_hangups;

/* If `is_gone` is false, the client may still be reading. The callback must not call hs_hangups_forget. */
typedef void hs_hangup_callback(void *owner, bool is_gone);

/* The set needs hs_hangups_close even if this fails. */
bool hs_hangups_open(hs_hangups *hangups);
void hs_hangups_close(hs_hangups *hangups);

void hs_hangups_watch(hs_hangups *hangups, int fd, void *owner);
void hs_hangups_forget(hs_hangups *hangups, int fd);
/* Calls `callback` for sockets whose clients have hung up. A socket is reported again by later calls, until
 * it is forgotten. */
void hs_hangups_report(hs_hangups *hangups, hs_hangup_callback *callback);

#endif
