/* state.h - what the parts of the gRPC server share. connection.c follows each socket, session.c speaks
 * HTTP/2 on it, call.c takes a call's messages in, and answers.c sends their answers.
 *
 * Nothing is sent from inside nghttp2's callbacks, or from the code that answers. They only wake the call,
 * and the connection attends to it before the loop next waits.
 *
 * Threads: only the event loop's thread. */
#ifndef HS_DAEMON_GRPC_STATE_H
#define HS_DAEMON_GRPC_STATE_H

#include <nghttp2/nghttp2.h>
#include <sys/uio.h>

#include "daemon/grpc/grpc.h"
#include "daemon/grpc/reader.h"

enum {
    HS_GRPC_MAX_CALLS = 1024, /* at once on one connection */
    HS_GRPC_MAX_HEADER_BYTES = 16 << 10,
    HS_GRPC_FRAME_BYTES = 256 << 10, /* the most that is read or written at once */
};

typedef struct hs_grpc_connection hs_grpc_connection;
typedef struct hs_grpc_call hs_grpc_call;

/* A request, with what only the transport needs of it. */
typedef struct hs_grpc_message {
    hs_grpc_request request;
    STAILQ_ENTRY(hs_grpc_message) link;
    hs_grpc_call *call;
    bool is_answered;
    bool ends_call; /* its answer is an error that is the status of the whole call */
    hs_reply reply;
    size_t received_bytes, reply_bytes;
} hs_grpc_message;

struct hs_grpc_call {
    LIST_ENTRY(hs_grpc_call) link;
    TAILQ_ENTRY(hs_grpc_call) woken_link;
    hs_grpc_connection *connection;
    int32_t id;
    bool is_woken, is_budgeted;
    uint64_t began_ns;

    /* From the headers. */
    const hs_grpc_method *method;
    char path[128];
    char *key;
    hs_request_ids ids;
    size_t header_bytes;
    bool is_post, is_grpc, ends_at_error, has_unknown_coding, has_bad_timeout;

    /* Receiving. */
    hs_grpc_reader reader;
    hs_buffer backlog; /* bytes that came while the stream was held back */
    size_t backlog_taken;
    /* A message that waits for its model to be found or loaded, and that no later one may overtake; or NULL.
     */
    const hs_grpc_message *unplaced;
    bool has_message;    /* the one message of a call that is no stream is whole */
    bool client_is_done; /* it has sent all that it will */
    bool takes_no_more;

    /* Answering. */
    STAILQ_HEAD(, hs_grpc_message) messages;
    size_t message_count, held_bytes;
    size_t sent_bytes; /* of the first message's answer, with its prefix */
    bool has_logged, has_sent_headers, has_ended;
    hs_grpc_code code;
    char watched[8]; /* the last answer of a watch */

    /* On the loop's clock. Each is 0 while it does not apply. */
    uint64_t deadline_ms, receiving_since_ms, sending_since_ms, idle_since_ms, next_watch_ms;
};

struct hs_grpc_connection {
    LIST_ENTRY(hs_grpc_connection) link;
    TAILQ_ENTRY(hs_grpc_connection) woken_link;
    hs_grpc *grpc;
    int fd;
    hs_peer_name peer;
    uv_poll_t poll;
    uv_timer_t timer;
    int events, open_handles;
    gnutls_session_t tls; /* or NULL */
    hs_certificate *certificate;
    nghttp2_session *session;
    enum {
        HS_GRPC_SHAKING_HANDS,
        HS_GRPC_AWAITING_PREFACE,
        HS_GRPC_OPEN,
        HS_GRPC_CLOSING, /* all is written, and it waits for the client to have it */
    } phase;
    bool is_woken, is_budgeted, is_broken;
    bool is_leaving; /* the first GOAWAY has been given */

    LIST_HEAD(, hs_grpc_call) calls;
    TAILQ_HEAD(, hs_grpc_call) woken_calls;
    size_t call_count;

    hs_buffer out;
    size_t out_written;

    /* On the loop's clock. Each is 0 while it does not apply. */
    uint64_t timer_ms, idle_since_ms, blocked_since_ms, old_at_ms, goodbye_ms;
};

struct hs_grpc {
    hs_network *network;
    hs_grpc_handler handler;
    hs_grpc_counts *counts;
    nghttp2_session_callbacks *callbacks;
    nghttp2_option *options;
    uv_prepare_t before_waiting;
    LIST_HEAD(, hs_grpc_connection) connections;
    TAILQ_HEAD(, hs_grpc_connection) woken;
    bool is_draining;
    char input[HS_GRPC_FRAME_BYTES]; /* shared, since nghttp2 takes all that is read */
};

static inline uint64_t hs_grpc_now_ms(const hs_grpc_connection *connection)
{
    return uv_now(connection->grpc->network->loop);
}

/* When something that has been going on since then must have ended, or 0. */
static inline uint64_t hs_grpc_due(uint64_t since_ms, double seconds)
{
    return since_ms ? since_ms + (uint64_t)(seconds * 1000) + 1 : 0;
}

/* connection.c */

hs_accept_callback hs_grpc_accept;
/* Has hs_grpc_attend called before the loop next waits. */
void hs_grpc_wake(hs_grpc_connection *connection);
/* Moves the woken calls on, and writes what can be written. The connection may close. */
void hs_grpc_attend(hs_grpc_connection *connection);
/* Whether `due_ms` has come. If it is yet to come, the connection's timer will go off by then. 0 is never. */
bool hs_grpc_is_due(hs_grpc_connection *connection, uint64_t due_ms);
/* Writes the pieces after what is waiting, and keeps a copy of what the socket does not take. Returns whether
 * enough has been written or gathered for one go. `pieces[0]` is left for it to fill. */
bool hs_grpc_write(hs_grpc_connection *connection, struct iovec *pieces, int count);
void hs_grpc_close(hs_grpc_connection *connection);

/* session.c */

hs_status hs_grpc_prepare_sessions(hs_grpc *grpc, hs_error *err);
bool hs_grpc_open_session(hs_grpc_connection *connection);
/* Tells the client to begin no more calls here. The last GOAWAY follows once the client has seen this one. */
void hs_grpc_go_away(hs_grpc_connection *connection);
void hs_grpc_say_goodbye(hs_grpc_connection *connection);
/* Breaks the connection if a call to nghttp2 has run out of memory. */
void hs_grpc_check(hs_grpc_connection *connection, int result);

/* call.c */

/* Returns NULL if there is no memory. */
hs_grpc_call *hs_grpc_call_open(hs_grpc_connection *connection, int32_t id);
bool hs_grpc_call_take_header(hs_grpc_call *call, const char *name, const char *value);
void hs_grpc_call_begin(hs_grpc_call *call);
void hs_grpc_call_take_bytes(hs_grpc_call *call, hs_cursor bytes);
void hs_grpc_call_wake(hs_grpc_call *call);
/* Does all that the call can do now, and acts on its time limits. */
void hs_grpc_call_advance(hs_grpc_call *call);
void hs_grpc_call_close(hs_grpc_call *call);

/* answers.c */

/* Adds a message to the call, with no body. If there is no memory, it ends the call and returns NULL. */
hs_grpc_message *hs_grpc_message_add(hs_grpc_call *call);
/* Has nghttp2 send the next answer if that is ready, or ends the call if that is an error. */
void hs_grpc_offer_answer(hs_grpc_call *call);
/* nghttp2's callback for a frame of an answer. */
int hs_grpc_send_answer(nghttp2_session *session, nghttp2_frame *frame, const uint8_t *header, size_t length,
                        nghttp2_data_source *source, void *connection);
/* Sends the call's status, and gives up its messages. `reason` may be NULL. */
void hs_grpc_call_end(hs_grpc_call *call, hs_http_status status, const char *reason);
/* Gives up the call's messages, and logs the call if it had none. */
void hs_grpc_drop_messages(hs_grpc_call *call, hs_http_status status);

#endif
