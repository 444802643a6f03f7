#include "daemon/net/body.h"

static hs_status check_room(const hs_body *body, size_t extra, hs_error *err)
{
    const hs_body_limits *budget = body->budget;
    size_t most = HS_MIN(budget->max_body_bytes, budget->max_bytes_in_flight);

    if (extra > most - body->length)
        return hs_fail(err, HS_TOO_LARGE, "the body is over the limit of %zu bytes (the server's %s)", most,
                       most == budget->max_body_bytes ? "max_body_bytes" : "max_bytes_in_flight");
    if (budget->bytes_in_flight + extra > budget->max_bytes_in_flight)
        return hs_fail(err, HS_UNAVAILABLE,
                       "the server is holding too many bytes of other requests (max_bytes_in_flight is %zu); "
                       "try again shortly",
                       budget->max_bytes_in_flight);
    return HS_OK;
}

hs_status hs_body_begin(hs_body *body, hs_body_limits *budget, const hs_framing *framing, hs_error *err)
{
    const size_t padding = hs_body_padding(framing->json_length), expected = framing->content_length;

    *body = (hs_body){.budget = budget, .json_length = framing->json_length, .coding = framing->coding};
    if (expected == 0 && padding == 0)
        return HS_OK;
    HS_TRY(check_room(body, expected, err));
    if (!hs_buffer_reserve(&body->buffer, padding + expected))
        return hs_out_of_memory(err);
    body->buffer.length = body->padding = padding;
    return HS_OK;
}

hs_status hs_body_append(hs_body *body, const char *bytes, size_t length, hs_error *err)
{
    HS_TRY(check_room(body, length, err));
    if (!hs_buffer_reserve(&body->buffer, length) || !hs_memory_take(length))
        return hs_out_of_memory(err);
    hs_buffer_append(&body->buffer, bytes, length);
    body->length += length;
    body->budget->bytes_in_flight += length;
    return HS_OK;
}

hs_request_body hs_body_contents(const hs_body *body)
{
    return (hs_request_body){
        .bytes = body->length > 0 ? body->buffer.data + body->padding : "",
        .length = body->length,
        .json_length = body->json_length,
        .coding = body->coding,
    };
}

void hs_body_free(hs_body *body)
{
    if (body->budget)
        body->budget->bytes_in_flight -= body->length;
    hs_memory_give(body->length);
    hs_buffer_free(&body->buffer);
    *body = (hs_body){0};
}
