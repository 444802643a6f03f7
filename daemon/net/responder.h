/* responder.h - the way back to a client, whatever its transport. A transport makes one for each request.
 *
 * Ownership: the transport owns the responder, which is valid until it has been sent its message or has been
 *            lost. Whoever keeps one past the call that gave it must use hs_responder_keep.
 * Threads:   the loop's. */
#ifndef HS_DAEMON_RESPONDER_H
#define HS_DAEMON_RESPONDER_H

#include "api/message.h"

typedef struct hs_responder hs_responder;

/* Why a request will never be answered by its holder. */
typedef enum hs_loss {
    HS_CLIENT_LEFT,
    HS_SERVER_STOPPED,
} hs_loss;

/* `holder` is where the responder was kept, and is NULL by now. */
typedef void hs_loss_callback(hs_responder **holder, hs_loss loss);

struct hs_responder {
    /* Takes the message. The transport turns `outcome` into a status code of its own. */
    void (*send)(hs_responder *responder, hs_status outcome, hs_message message);
    uint64_t began_ns; /* when the request's first part arrived */

    hs_responder **holder;
    hs_loss_callback *on_loss;
};

/* Puts the responder in *holder, to be answered later. If it is lost first, *holder becomes NULL and
 * `on_loss` is called, unless that is NULL. */
static inline void hs_responder_keep(hs_responder *responder, hs_responder **holder,
                                     hs_loss_callback *on_loss)
{
    *holder = responder;
    responder->holder = holder;
    responder->on_loss = on_loss;
}

/* For the transport, once it has dealt with the client itself. The responder must have been kept. */
static inline void hs_responder_lose(hs_responder *responder, hs_loss loss)
{
    *responder->holder = NULL;
    if (responder->on_loss)
        responder->on_loss(responder->holder, loss);
}

#endif
