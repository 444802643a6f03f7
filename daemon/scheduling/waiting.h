/* waiting.h - holds requests whose model is not in memory, until its load ends or their time is up.
 *
 * A request cannot be decoded without its model. So it waits as it came, and is then handled afresh. That way
 * it also finds a failed load's reason, or a version that has replaced the one that it waited for.
 *
 * Threads: only the event loop's thread. */
#ifndef HS_DAEMON_WAITING_H
#define HS_DAEMON_WAITING_H

#include "daemon/scheduling/scheduler.h"

typedef struct hs_wait {
    hs_model_queue *queue;
    const hs_codec *codec; /* NULL unless the request is an inference */
    hs_responder *responder;
    hs_body *body; /* it is taken, and put back before `resume` */
    void (*resume)(void *context);
    const void *context; /* `resume` is given a copy */
    size_t context_bytes;
} hs_wait;

/* Either `resume` is called later, or the responder is sent a refusal, unless it is lost first. */
void hs_wait_for_load(hs_scheduler *scheduler, const hs_wait *wait);
/* Resumes the requests that are waiting in the queue. */
void hs_resume_waiters(hs_model_queue *queue);

#endif
