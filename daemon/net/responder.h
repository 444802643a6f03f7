/* responder.h - sends the answer to a client, whatever its transport. A transport makes one responder for
 * each request.
 *
 * Ownership: the transport owns the responder, which is valid until `send` is called or the responder is
 *            lost. Code that keeps one after the call that supplied it must use hs_responder_keep.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_RESPONDER_H
#define HS_DAEMON_RESPONDER_H

#include "api/message.h"

typedef struct hs_responder hs_responder;

/* Why a request will never be answered by its holder. */
typedef enum hs_loss {
    HS_CLIENT_LEFT,
    HS_DEADLINE_PASSED, /* one that the transport keeps, as gRPC does */
    HS_SERVER_STOPPED,
} hs_loss;

/* `holder` is where the responder was kept. *holder is already NULL. */
typedef void hs_loss_callback(hs_responder **holder, hs_loss loss);

struct hs_responder {
    /* Takes ownership of the message. The transport turns `outcome` into a status code of its own. */
    void (*send)(hs_responder *responder, hs_status outcome, hs_message message);
    /* Optional. Called once the request has its place in line, which a later one can no longer take. */
    void (*on_submitted)(hs_responder *responder);
    uint64_t began_ns;         /* when the request's first part arrived */
    uint64_t waiting_since_ns; /* when it began to wait for its model to be found or loaded, or 0 */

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

/* Tells the holder that the responder is lost. The transport calls this once it has dealt with the client
 * itself. The responder must have been kept. */
static inline void hs_responder_lose(hs_responder *responder, hs_loss loss)
{
    *responder->holder = NULL;
    if (responder->on_loss)
        responder->on_loss(responder->holder, loss);
}

#endif
