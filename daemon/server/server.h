/* server.h - the daemon's life: listen, load, serve until a signal, drain, stop.
 *
 * Threads: call it on the main thread, which becomes the event loop's thread. */
#ifndef HS_DAEMON_SERVER_H
#define HS_DAEMON_SERVER_H

#include "daemon/repository/devices.h"
#include "daemon/repository/discover.h"

/* Runs the server, and takes ownership of `sources`, which the search found. It returns once everything that
 * it started has ended. A stop by SIGTERM or SIGINT is a success. */
hs_status hs_serve(const hs_search *search, hs_sources *sources, hs_devices *devices, hs_error *err);

#endif
