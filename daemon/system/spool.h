/* spool.h - lines on their way to a descriptor, which a thread of its own writes.
 *
 * A line that finds no room, or that the descriptor refuses, is dropped and counted. So a blocked pipe or a
 * full disk holds nobody up.
 *
 * Ownership: the descriptor is borrowed.
 * Threads:   any may write. */
#ifndef HS_DAEMON_SPOOL_H
#define HS_DAEMON_SPOOL_H

#include "hotshape/base.h"

typedef struct hs_spool hs_spool;

hs_status hs_spool_open(int fd, hs_spool **out, hs_error *err);
/* `line` ends in its only newline. */
void hs_spool_write(hs_spool *spool, const char *line, size_t length);
/* Waits a short while for what is left. It accepts NULL. */
void hs_spool_close(hs_spool *spool);

/* By all spools. */
uint64_t hs_spool_dropped_lines(void);

#endif
