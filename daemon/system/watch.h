/* watch.h - remembers the state of some files, to tell later whether any has changed.
 *
 * Links are followed, so a swapped link counts as a change. A file that appears or disappears also counts.
 *
 * Ownership: a watch starts as {0}.
 * Threads:   one thread at a time, except that any thread may copy a watch while files are being added. */
#ifndef HS_DAEMON_WATCH_H
#define HS_DAEMON_WATCH_H

#include "api/base/buffer.h"

typedef struct hs_watch {
    hs_buffer records;
    size_t last_at;
} hs_watch;

/* Records a file's state, so call it before reading the file. If memory runs out, the watch counts as
 * changed. `watch` may be NULL. */
void hs_watch_add(hs_watch *watch, const char *path);
/* Whether any file has changed. A change counts only once no file has been written to for `quiet_seconds`. */
bool hs_watch_has_changed(const hs_watch *watch, double quiet_seconds);
/* The copy needs hs_watch_free. */
hs_watch hs_watch_copy(const hs_watch *watch);
void hs_watch_free(hs_watch *watch);

#endif
