/* spool.h - a queue of lines that a background thread writes to a file descriptor.
 *
 * A line is dropped and counted if the queue is full or the descriptor refuses it. A blocked pipe or a full
 * disk therefore blocks no other thread.
 *
 * Ownership: the descriptor is borrowed.
 * Threads:   any thread may write. */
#ifndef HS_DAEMON_SPOOL_H
#define HS_DAEMON_SPOOL_H

#include "hotshape/base.h"

typedef struct hs_spool hs_spool;

hs_status hs_spool_open(int fd, hs_spool **out, hs_error *err);
/* Queues a line, which must end in a newline and have no other. */
void hs_spool_write(hs_spool *spool, const char *line, size_t length);
/* Waits briefly for the remaining lines to be written, and closes the spool. `spool` may be NULL. */
void hs_spool_close(hs_spool *spool);

/* Returns how many lines all spools together have dropped. */
uint64_t hs_spool_dropped_lines(void);

#endif
