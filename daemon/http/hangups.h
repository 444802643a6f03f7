/* hangups.h - reminds libmicrohttpd of clients that have closed their connections.
 *
 * Its polling is edge-triggered, and it takes a short read to mean that nothing more has happened. So it
 * misses a close that arrives together with the last bytes, and would keep the connection, and any part of a
 * body, until the idle timeout.
 *
 * Ownership: the sockets are borrowed. Each must be forgotten before it is closed.
 * Threads:   the loop's. */
#ifndef HS_DAEMON_HANGUPS_H
#define HS_DAEMON_HANGUPS_H

#include <stdbool.h>

typedef struct hs_hangups {
    int epoll;
} hs_hangups;

/* It needs hs_hangups_close even if this fails. */
bool hs_hangups_open(hs_hangups *hangups);
void hs_hangups_close(hs_hangups *hangups);

void hs_hangups_watch(hs_hangups *hangups, int fd);
void hs_hangups_forget(hs_hangups *hangups, int fd);
/* Raises a new event on each socket that its client has closed. No byte is lost in either direction. */
void hs_hangups_remind(hs_hangups *hangups);

#endif
