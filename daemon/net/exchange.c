#include "daemon/net/exchange.h"

#include <string.h>
#include <strings.h>

#include "daemon/system/log.h"

enum {
    UNCOUNTED_REPLY_BYTES = 16 << 10, /* so that refusals and health checks get through a full budget */
};

void hs_answer(hs_exchange *exchange, hs_reply reply)
{
    /* A client that is slow to read holds memory just as one that is slow to send does. */
    if (reply.message.body.capacity > UNCOUNTED_REPLY_BYTES && !exchange->is_for_monitoring &&
        !hs_buffer_settle(&reply.message.body)) {
        hs_message_free(&reply.message);
        reply =
            hs_reply_refusal(HS_HTTP_UNAVAILABLE,
                             "the server has no memory for the answer (max_memory_bytes); try again shortly");
    }
    if (exchange->error_form)
        reply.status = hs_message_restate(&reply.message, (int)reply.status, exchange->error_form);
    exchange->deliver(exchange, reply);
}

static void respond(hs_responder *responder, hs_status outcome, hs_message message)
{
    hs_exchange *exchange = hs_exchange_of(responder);
    const hs_http_status status = hs_http_status_of(outcome);

    if (status == HS_HTTP_INTERNAL && !message.body.failed)
        hs_log(HS_LOG_ERROR, "request %s to %s: %.*s", exchange->ids->request, exchange->path,
               (int)message.body.length, message.body.data);
    hs_answer(exchange, (hs_reply){.status = status, .message = message});
}

hs_responder hs_exchange_responder(void)
{
    return (hs_responder){.send = respond, .began_ns = hs_now_ns()};
}

void hs_exchange_give_up(hs_exchange *exchange, hs_loss loss)
{
    if (loss == HS_CLIENT_LEFT)
        hs_answer(exchange, (hs_reply){.status = HS_HTTP_CLIENT_LEFT});
    else if (loss == HS_DEADLINE_PASSED)
        hs_answer(exchange, hs_reply_refusal(HS_HTTP_DEADLINE, "the call's deadline has passed"));
    else
        hs_answer(exchange, hs_reply_refusal(HS_HTTP_UNAVAILABLE,
                                             "the server stopped before the request had finished"));
    hs_responder_lose(&exchange->responder, loss);
}

/* Headers */

const char *hs_bearer_key(const char *authorization)
{
    const size_t length = strlen("Bearer ");

    if (!authorization || strncasecmp(authorization, "Bearer ", length) != 0)
        return NULL;
    return authorization + length + strspn(authorization + length, " ");
}

void hs_read_request_id(const char *value, hs_request_ids *out)
{
    const size_t length = value ? strnlen(value, HS_MAX_REQUEST_ID) : 0;

    for (size_t i = 0; i < length; i++)
        out->request[i] = value[i] >= ' ' && value[i] < 0x7f ? value[i] : '?';
    out->request[length] = '\0';
}

/* VERSION-TRACE-PARENT-FLAGS. A version after 00 may have more parts. */
void hs_read_traceparent(const char *value, hs_request_ids *out)
{
    static const size_t lengths[] = {2, HS_TRACE_ID_DIGITS, 16, 2};
    const char *at = value;

    out->trace[0] = '\0';
    if (!value || strncmp(value, "ff", 2) == 0)
        return;
    for (size_t i = 0; i < HS_COUNT_OF(lengths); i++) {
        if ((i > 0 && *at++ != '-') || strspn(at, "0123456789abcdef") != lengths[i] ||
            (lengths[i] > 2 && strspn(at, "0") == lengths[i]))
            return;
        at += lengths[i];
    }
    if (at[strspn(at, " \t")] == '\0' || (*at == '-' && strncmp(value, "00", 2) != 0))
        *(char *)mempcpy(out->trace, value + strlen("00-"), HS_TRACE_ID_DIGITS) = '\0';
}
