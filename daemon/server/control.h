/* control.h - the Unix socket by which `hotshape reload` asks for a reload, and hears how it went.
 *
 * To connect is to ask. The answer is HS_CONTROL_DONE or HS_CONTROL_FAILED, then a message, then the end of
 * the stream. Only those who could send SIGHUP may ask: root and the server's own user.
 *
 * Ownership: it starts as {0}, but for the first two fields. Its memory must stay until the loop has run once
 *            after hs_control_close.
 * Threads:   the loop's. */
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

/* At the path in HS_CONTROL_VARIABLE. Without one it does nothing. */
hs_status hs_control_open(hs_control *control, uv_loop_t *loop, hs_error *err);
/* To all who are waiting. The message is sent whatever the status. */
void hs_control_answer(hs_control *control, const hs_error *outcome);
/* Those who are waiting hear that the server is stopping. A second call does nothing. */
void hs_control_close(hs_control *control);

#endif
