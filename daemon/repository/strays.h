/* strays.h - files that their owner may take for a model or its settings, but that are not read.
 *
 * Threads: any. */
#ifndef HS_DAEMON_STRAYS_H
#define HS_DAEMON_STRAYS_H

#include "hotshape/base.h"

/* Judges by the name. If it is such a file, `advice` says what it is and what to do. Any other may be a
 * model's weights or labels. */
bool hs_is_stray(const char *path, hs_error *advice);

#endif
