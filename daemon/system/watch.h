/* watch.h - remembers the state of some files, to tell later whether any has changed.
 *
 * Links are followed, so a swapped link counts as a change. So does a file that appears or goes.
 *
 * Ownership: a watch starts as {0}.
 * Threads:   one at a time. */
#ifndef HS_DAEMON_WATCH_H
#define HS_DAEMON_WATCH_H

#include "api/base/buffer.h"

typedef struct hs_watch {
    hs_buffer records;
    size_t last_at;
} hs_watch;

/* Call it before reading the file. If memory runs out, the watch counts as changed. It accepts a NULL watch.
 */
void hs_watch_add(hs_watch *watch, const char *path);
/* With `quiet_seconds`, a change counts only once no file has been written to for so long. */
bool hs_watch_has_changed(const hs_watch *watch, double quiet_seconds);
void hs_watch_free(hs_watch *watch);

#endif
