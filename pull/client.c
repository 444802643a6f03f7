#include "pull/client.h"

#include <inttypes.h>
#include <strings.h>
#include <time.h>

#include "api/base/text.h"
#include "daemon/system/log.h"
#include "pull/progress.h"

enum {
    MAX_REDIRECTS = 10,
    MAX_RETRIES = 6,         /* in a row that get no further */
    MAX_RETRIES_UNHEARD = 2, /* if no host has answered yet, the machine is probably offline */
    FIRST_PAUSE_MS = 250,
    LONGEST_PAUSE_MS = 300 * 1000, /* the hub counts requests over five minutes */
    MAX_IGNORED_BYTES = 1 << 20,   /* of the body of a redirect or an error */
};

struct transfer {
    hs_client *client;
    hs_body_sink *sink;
    hs_answer_head *head;
    hs_error *err;
    uint64_t offset, ignored_bytes;
    bool has_begun, sink_failed;
};

/* Heads */

static void read_next_page(hs_answer_head *head, const char *links)
{
    for (const char *open = strchr(links, '<'), *close; open && (close = strchr(open, '>'));) {
        const char *next = strchr(close, '<');
        const hs_path parameters = hs_path_of("%.*s", (int)strcspn(close, "<"), close);

        if (strstr(parameters.text, "rel=\"next\"") || strstr(parameters.text, "rel=next"))
            snprintf(head->next_page, sizeof head->next_page, "%.*s", (int)(close - open - 1), open + 1);
        open = next;
    }
}

static const char *value_of(const char *line, const char *name)
{
    const size_t length = strlen(name);

    return strncasecmp(line, name, length) == 0 ? line + length + strspn(line + length, " \t") : NULL;
}

static void keep(const char *line, const char *name, char *out, size_t room)
{
    const char *value = value_of(line, name);

    if (value)
        snprintf(out, room, "%s", value);
}

void hs_answer_head_read(hs_answer_head *head, const char *line, size_t length)
{
    hs_path copy = hs_path_of("%.*s", (int)HS_MIN(length, sizeof copy.text - 1), line);
    const char *links = value_of(copy.text, "Link:");

    copy.text[strcspn(copy.text, "\r\n")] = '\0';
    if (links)
        read_next_page(head, links);
    keep(copy.text, "X-Error-Code:", head->error_code, sizeof head->error_code);
    keep(copy.text, "X-Error-Message:", head->error_message, sizeof head->error_message);
    keep(copy.text, "Retry-After:", head->retry_after, sizeof head->retry_after);
    keep(copy.text, "RateLimit:", head->rate_limit, sizeof head->rate_limit);
    keep(copy.text, "Content-Range:", head->content_range, sizeof head->content_range);
}

static size_t on_header(char *line, size_t size, size_t count, void *context)
{
    const struct transfer *transfer = context;
    const char *token = transfer->client->options->token;
    char text[PATH_MAX] = "";

    memcpy(text, line, HS_MIN(size * count, sizeof text - 1));
    /* A server may quote the token in its message, which is printed. */
    for (char *at = text; *token && value_of(text, "X-Error-Message:") && (at = strstr(at, token)); at++)
        memset(at, '*', strlen(token));
    hs_answer_head_read(transfer->head, text, strlen(text));
    return size * count;
}

/* Bodies */

/* A server may ignore a range, and send the whole file. */
static hs_status find_offset(struct transfer *transfer)
{
    const char *range = value_of(transfer->head->content_range, "bytes");
    int64_t first = 0;

    transfer->sink->is_range_refused =
        transfer->head->status == 206 &&
        (!range || !hs_scan_decimal(&range, &first) || (first != 0 && (uint64_t)first != transfer->offset));
    if (transfer->sink->is_range_refused)
        return hs_fail(transfer->err, HS_INVALID, "the server sent another range than was asked for");
    transfer->offset = (uint64_t)first;
    return HS_OK;
}

static bool has_content(long status)
{
    return status == 200 || status == 206;
}

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
    struct transfer *transfer = context;
    hs_body_sink *sink = transfer->sink;
    const size_t length = size * count;

    curl_easy_getinfo(transfer->client->curl, CURLINFO_RESPONSE_CODE, &transfer->head->status);
    if (!has_content(transfer->head->status)) {
        transfer->ignored_bytes += length;
        return transfer->ignored_bytes > MAX_IGNORED_BYTES ? 0 : length;
    }
    transfer->sink_failed = (!transfer->has_begun && find_offset(transfer) != HS_OK) ||
                            sink->write(sink, transfer->offset, bytes, length, transfer->err) != HS_OK;
    if (transfer->sink_failed)
        return 0;
    transfer->has_begun = true;
    sink->length = transfer->offset += length;
    return length;
}

/* One request */

static bool find_origin(const char *url, hs_web_origin *out)
{
    CURLU *parts = curl_url();
    char *scheme = NULL, *host = NULL, *port = NULL;
    const bool is_web = parts && curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK &&
                        curl_url_get(parts, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
                        curl_url_get(parts, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                        curl_url_get(parts, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) == CURLUE_OK &&
                        (strcmp(scheme, "https") == 0 || strcmp(scheme, "http") == 0);
    const bool fits = is_web && (size_t)snprintf(out->text, sizeof out->text, "%s://%s:%s", scheme, host,
                                                 port) < sizeof out->text;

    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(parts);
    return fits;
}

static bool is_encrypted(const hs_web_origin *origin)
{
    return strncmp(origin->text, "https:", strlen("https:")) == 0;
}

/* HS_UNAVAILABLE is what another attempt may mend. */
static hs_status explain(CURLcode code, const char *detail, const hs_web_origin *origin, hs_error *err)
{
    const char *reason = *detail ? detail : curl_easy_strerror(code);

    switch (code) {
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
        return hs_fail(err, HS_UNAVAILABLE,
                       "cannot reach %s (%s); check the network, HF_ENDPOINT and HTTPS_PROXY", origin->text,
                       reason);
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return hs_fail(err, HS_INVALID,
                       "the certificate of %s cannot be verified (%s); if your network has its own "
                       "certificate authority, name that authority's file in SSL_CERT_FILE",
                       origin->text, reason);
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_OUT_OF_MEMORY:
        return hs_fail(err, HS_INVALID, "%s: %s", origin->text, curl_easy_strerror(code));
    default:
        return hs_fail(err, HS_UNAVAILABLE, "the transfer from %s failed: %s", origin->text, reason);
    }
}

static hs_status request(hs_client *client, const char *url, const hs_web_origin *origin, hs_body_sink *sink,
                         hs_answer_head *head, hs_error *err)
{
    CURL *curl = client->curl;
    struct transfer transfer = {
        .client = client, .sink = sink, .head = head, .err = err, .offset = sink->length};
    char detail[CURL_ERROR_SIZE] = "", range[32];

    *head = (hs_answer_head){.is_from_hub = strcasecmp(origin->text, client->origin.text) == 0};

    const bool sends_token = head->is_from_hub && *client->options->token;

    snprintf(range, sizeof range, "%" PRIu64 "-", sink->length);
    if (curl_easy_setopt(curl, CURLOPT_URL, url) ||
        curl_easy_setopt(curl, CURLOPT_RANGE, sink->length > 0 ? range : NULL) ||
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, sends_token ? client->options->token : NULL) ||
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, sends_token ? CURLAUTH_BEARER : CURLAUTH_BASIC) ||
        curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer) ||
        curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer) ||
        curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, detail))
        return hs_out_of_memory(err);

    const CURLcode code = curl_easy_perform(curl);

    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, NULL);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &head->status);
    client->has_been_answered |= head->status > 0;
    if (transfer.sink_failed)
        return err->status;
    sink->is_range_refused = head->status == 416;
    if (head->status >= 400) {
        const bool may_pass = head->status == 408 || head->status == 429 || head->status >= 500;

        return hs_fail(err, may_pass ? HS_UNAVAILABLE : HS_INVALID, "%s answered %ld%s%s", origin->text,
                       head->status, *head->error_message ? ": " : "", head->error_message);
    }
    return code == CURLE_OK ? HS_OK : explain(code, detail, origin, err);
}

/* Not libcurl's own following, whose rule for credentials differs between its versions. */
static hs_status follow(hs_client *client, const char *url, hs_body_sink *sink, hs_answer_head *head,
                        hs_error *err)
{
    for (int redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
        hs_web_origin origin;

        if (!find_origin(url, &origin))
            return hs_fail(err, HS_INVALID, "the hub pointed to an address that is neither HTTP nor HTTPS");
        if (is_encrypted(&client->origin) && !is_encrypted(&origin))
            return hs_fail(err, HS_INVALID, "the hub pointed to %s, which is not encrypted", origin.text);
        HS_TRY(request(client, url, &origin, sink, head, err));
        if (has_content(head->status))
            return HS_OK;
        if (curl_easy_getinfo(client->curl, CURLINFO_REDIRECT_URL, &url) != CURLE_OK || !url)
            return hs_fail(err, HS_INVALID, "%s answered %ld", origin.text, head->status);
    }
    return hs_fail(err, HS_INVALID, "there were over %d redirects", MAX_REDIRECTS);
}

/* Retrying */

/* The hub tells when its limit ends as in: RateLimit: "api";r=0;t=55 */
static bool read_wait(const hs_answer_head *head, int64_t *out_seconds)
{
    const char *reset = head->status == 429 ? strstr(head->rate_limit, ";t=") : NULL;

    if (!reset)
        return hs_parse_decimal(head->retry_after, out_seconds);
    reset += strlen(";t=");
    return hs_scan_decimal(&reset, out_seconds);
}

static void pause_before_retry(int retries, const hs_answer_head *head, const hs_error *err)
{
    int64_t ms = (int64_t)FIRST_PAUSE_MS << retries, seconds;

    if (read_wait(head, &seconds))
        ms = HS_MIN(seconds, LONGEST_PAUSE_MS / 1000) * 1000;
    hs_progress_make_room();
    hs_log(HS_LOG_WARNING, "%s; trying again in %g s", err->message, (double)ms / 1000);
    nanosleep(&(struct timespec){.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000}, NULL);
}

hs_status hs_client_get(hs_client *client, const char *url, hs_body_sink *sink, hs_answer_head *out_head,
                        hs_error *err)
{
    uint64_t furthest = sink->length;

    *out_head = (hs_answer_head){0};
    for (int retries = 0;; retries++) {
        if (!sink->can_resume)
            sink->length = 0;

        const hs_status status = follow(client, url, sink, out_head, err);

        if (sink->can_resume && sink->length > furthest) {
            furthest = sink->length;
            retries = 0;
        }
        if (status != HS_UNAVAILABLE ||
            retries >= (client->has_been_answered ? MAX_RETRIES : MAX_RETRIES_UNHEARD))
            return status;
        pause_before_retry(retries, out_head, err);
    }
}

hs_status hs_client_open(hs_client *client, const hs_hub_options *options, hs_error *err)
{
    CURL *curl = client->curl = curl_easy_init();

    client->options = options;
    if (!find_origin(options->endpoint.text, &client->origin))
        return hs_fail(err, HS_INVALID, "HF_ENDPOINT must be a URL that starts with https:// or http://");
    if (!curl || curl_easy_setopt(curl, CURLOPT_USERAGENT, PACKAGE_NAME "/" PACKAGE_VERSION) ||
        curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header) ||
        curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_body) ||
        curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L) ||
        curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 512L << 10) ||
        curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, options->stall_seconds) ||
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L) ||
        curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, options->stall_seconds) ||
        (options->ca_file && (curl_easy_setopt(curl, CURLOPT_CAINFO, options->ca_file) ||
                              curl_easy_setopt(curl, CURLOPT_PROXY_CAINFO, options->ca_file))) ||
        (options->ca_folder && (curl_easy_setopt(curl, CURLOPT_CAPATH, options->ca_folder) ||
                                curl_easy_setopt(curl, CURLOPT_PROXY_CAPATH, options->ca_folder))))
        return hs_fail(err, HS_IO, "libcurl could not be set up");
    return HS_OK;
}

void hs_client_close(hs_client *client)
{
    curl_easy_cleanup(client->curl);
    client->curl = NULL;
}
