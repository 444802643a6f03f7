/* client.h - GET over libcurl, with redirects, retries and ranges.
 *
 * The token goes only to the endpoint's own scheme, host and port. Messages name a host and never a whole
 * URL, since a URL may hold a signature or a password.
 *
 * Ownership: a client starts as {0}, borrows its options, and needs hs_client_close even if opening failed.
 * Threads:   only the main thread. */
#ifndef HS_PULL_CLIENT_H
#define HS_PULL_CLIENT_H

#include <curl/curl.h>

#include "pull/environment.h"

/* "https://host:443" */
typedef struct hs_web_origin {
    char text[320];
} hs_web_origin;

typedef struct hs_client {
    CURL *curl;
    const hs_hub_options *options;
    hs_web_origin origin; /* the endpoint's */
    bool has_been_answered;
} hs_client;

/* Where a body goes. */
typedef struct hs_body_sink {
    uint64_t length; /* of what it holds. Only the rest is asked for */
    bool can_resume; /* otherwise each attempt starts from nothing */
    bool is_range_refused;
    /* `offset` is `length`, or 0 when the body starts again. */
    hs_status (*write)(struct hs_body_sink *sink, uint64_t offset, const char *bytes, size_t count,
                       hs_error *err);
} hs_body_sink;

/* What matters of an answer's head. A header that is absent is empty. */
typedef struct hs_answer_head {
    long status;
    bool is_from_hub; /* and not from a host that it redirected to */
    char error_code[64], error_message[512], retry_after[16], rate_limit[80], content_range[80];
    char next_page[PATH_MAX];
} hs_answer_head;

hs_status hs_client_open(hs_client *client, const hs_hub_options *options, hs_error *err);
void hs_client_close(hs_client *client);

/* Fails unless the whole body has reached the sink. If the cause is the answer's status, `out_head` has a
 * status of 400 or more. */
hs_status hs_client_get(hs_client *client, const char *url, hs_body_sink *sink, hs_answer_head *out_head,
                        hs_error *err);

/* Takes note of one line of a head, which need not be terminated. */
void hs_answer_head_read(hs_answer_head *head, const char *line, size_t length);

#endif
