/* strays.h - recognises files that a user may take for a model or its settings, but that are not read.
 *
 * Threads: any thread. */
#ifndef HS_DAEMON_STRAYS_H
#define HS_DAEMON_STRAYS_H

#include "hotshape/base.h"

/* Whether the file's name marks it as a stray. If so, `advice` says what the file is and what to do. Any
 * other file may be a model's weights or labels. */
bool hs_is_stray(const char *path, hs_error *advice);

#endif
