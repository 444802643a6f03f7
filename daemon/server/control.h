/* control.h - the Unix socket by which `hotshape reload` asks for a reload, and hears how it went.
 *
 * Connecting is the request. The answer is HS_CONTROL_DONE or HS_CONTROL_FAILED, then a message, then the end
 * of the stream. Only users who could send SIGHUP may ask: root and the server's own user.
 *
 * Ownership: the caller sets `on_asked` and `context`, and the other fields start as 0. The struct must stay
 *            in memory until the event loop has run once after hs_control_close.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_CONTROL_H
#define HS_DAEMON_CONTROL_H

#include "daemon/net/listener.h"

#define HS_CONTROL_VARIABLE "HOTSHAPE_CONTROL"

enum {
    HS_CONTROL_DONE = '+',
    HS_CONTROL_FAILED = '-',
    HS_CONTROL_CLIENTS = 32,
};

typedef struct hs_control {
    void (*on_asked)(void *context);
    void *context;

    hs_address address;
    hs_listener listener;
    bool is_open;
    int waiting[HS_CONTROL_CLIENTS];
    int waiting_count;
} hs_control;

/* Listens at the path in the environment variable HS_CONTROL_VARIABLE. Without a path it does nothing. */
hs_status hs_control_open(hs_control *control, uv_loop_t *loop, hs_error *err);
/* Answers every waiting client. The outcome's message is sent whatever its status. */
void hs_control_answer(hs_control *control, const hs_error *outcome);
/* Closes the socket, and tells waiting clients that the server is stopping. A second call does nothing. */
void hs_control_close(hs_control *control);

#endif
