/* session.c - HTTP/2 on one connection: its settings, nghttp2's callbacks, and GOAWAY. */
#include "daemon/grpc/state.h"

enum {
    STREAM_WINDOW_BYTES = 1 << 20, /* and so the most that waits in a stream's backlog */
    CONNECTION_WINDOW_BYTES = 16 << 20,
    /* Past these a connection is sent GOAWAY. Each call that passes its deadline is a reset, so they are
     * higher than nghttp2's own. The work of a cancelled call counts against its queue until it ends. */
    RESETS_AT_ONCE = 4 * HS_GRPC_MAX_CALLS,
    RESETS_A_SECOND = 1000,
    MOST_CONTINUATIONS = 8,
    GOODBYE_MS = 1000, /* how long the last GOAWAY waits for a client that answers no ping */
};

static const uint8_t goodbye_ping[8] = "goodbye";

void hs_grpc_check(hs_grpc_connection *connection, int result)
{
    connection->is_broken |= nghttp2_is_fatal(result);
}

static hs_grpc_call *call_of(nghttp2_session *session, int32_t id)
{
    return nghttp2_session_get_stream_user_data(session, id);
}

static bool begins_call(const nghttp2_frame *frame)
{
    return frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST;
}

static bool ends_stream(const nghttp2_frame *frame)
{
    return (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
           frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
}

/* Receiving */

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *connection)
{
    const int32_t id = frame->hd.stream_id;

    if (!begins_call(frame))
        return 0;

    hs_grpc_call *call = hs_grpc_call_open(connection, id);

    /* A client may try a refused stream again, since nothing was done for it. */
    hs_grpc_check(connection, call ? nghttp2_session_set_stream_user_data(session, id, call)
                                   : nghttp2_submit_rst_stream(session, 0, id, NGHTTP2_REFUSED_STREAM));
    return 0;
}

/* nghttp2 ends both with a NUL, and has refused any within them. */
static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                     void *connection)
{
    hs_grpc_call *call = begins_call(frame) ? call_of(session, frame->hd.stream_id) : NULL;

    (void)name_length, (void)value_length, (void)flags, (void)connection;
    /* HPACK can repeat a long header for one byte, so those past the limit are not even measured. */
    if (!call || call->header_bytes > HS_GRPC_MAX_HEADER_BYTES ||
        hs_grpc_call_take_header(call, (const char *)name, (const char *)value))
        return 0;
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data, size_t length,
                   void *connection)
{
    hs_grpc_call *call = call_of(session, id);

    (void)flags;
    /* A stream that is held back must not hold back the others. */
    hs_grpc_check(connection, nghttp2_session_consume_connection(session, length));
    if (call)
        hs_grpc_call_take_bytes(call, (hs_cursor){(const char *)data, (const char *)data + length});
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *connection)
{
    hs_grpc_call *call = frame->hd.stream_id ? call_of(session, frame->hd.stream_id) : NULL;

    if (frame->hd.type == NGHTTP2_PING && frame->hd.flags & NGHTTP2_FLAG_ACK &&
        memcmp(frame->ping.opaque_data, goodbye_ping, sizeof goodbye_ping) == 0)
        hs_grpc_say_goodbye(connection);
    if (call && begins_call(frame))
        hs_grpc_call_begin(call);
    if (call && ends_stream(frame)) {
        call->client_is_done = true;
        hs_grpc_call_wake(call);
    }
    return 0;
}

static int on_stream_close(nghttp2_session *session, int32_t id, uint32_t code, void *connection)
{
    hs_grpc_call *call = call_of(session, id);

    (void)code, (void)connection;
    if (call)
        hs_grpc_call_close(call);
    return 0;
}

/* Sending */

static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context)
{
    hs_grpc_connection *connection = context;
    const int32_t id = frame->hd.stream_id;

    /* The client need not send the rest of a call that has its status. */
    if (ends_stream(frame) && nghttp2_session_get_stream_remote_close(session, id) == 0)
        hs_grpc_check(connection, nghttp2_submit_rst_stream(session, 0, id, NGHTTP2_NO_ERROR));
    /* nghttp2 would send a ping that was submitted with the GOAWAY ahead of it. */
    if (frame->hd.type == NGHTTP2_GOAWAY && connection->goodbye_ms)
        hs_grpc_check(connection, nghttp2_submit_ping(session, 0, goodbye_ping));
    return 0;
}

/* nghttp2 makes room for a whole frame even if it is not copied, so a small answer asks for a small one. */
static ssize_t choose_frame_length(nghttp2_session *session, uint8_t type, int32_t id, int32_t session_window,
                                   int32_t stream_window, uint32_t most, void *connection)
{
    const hs_grpc_call *call = call_of(session, id);
    const size_t usual = 16 << 10;

    (void)type, (void)session_window, (void)stream_window, (void)connection;
    return (ssize_t)(call && call->held_bytes > usual ? HS_MIN(most, HS_GRPC_FRAME_BYTES) : usual);
}

void hs_grpc_go_away(hs_grpc_connection *connection)
{
    if (connection->is_leaving)
        return;
    connection->is_leaving = true;
    connection->goodbye_ms = hs_grpc_now_ms(connection) + GOODBYE_MS;
    hs_grpc_check(connection, nghttp2_submit_shutdown_notice(connection->session));
    hs_grpc_wake(connection);
}

void hs_grpc_say_goodbye(hs_grpc_connection *connection)
{
    nghttp2_session *session = connection->session;

    if (!connection->goodbye_ms)
        return;
    connection->goodbye_ms = 0;
    hs_grpc_check(connection,
                  nghttp2_submit_goaway(session, 0, nghttp2_session_get_last_proc_stream_id(session),
                                        NGHTTP2_NO_ERROR, NULL, 0));
}

/* Setting up */

hs_status hs_grpc_prepare_sessions(hs_grpc *grpc, hs_error *err)
{
    if (nghttp2_session_callbacks_new(&grpc->callbacks) != 0 || nghttp2_option_new(&grpc->options) != 0)
        return hs_out_of_memory(err);

    nghttp2_session_callbacks *callbacks = grpc->callbacks;

    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, hs_grpc_send_answer);
    nghttp2_session_callbacks_set_data_source_read_length_callback(callbacks, choose_frame_length);
    nghttp2_option_set_no_auto_window_update(grpc->options, 1);
    nghttp2_option_set_no_closed_streams(grpc->options, 1);
    nghttp2_option_set_stream_reset_rate_limit(grpc->options, RESETS_AT_ONCE, RESETS_A_SECOND);
    nghttp2_option_set_max_continuations(grpc->options, MOST_CONTINUATIONS);
    return HS_OK;
}

bool hs_grpc_open_session(hs_grpc_connection *connection)
{
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, HS_GRPC_MAX_CALLS},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, HS_GRPC_MAX_HEADER_BYTES},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW_BYTES},
        {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, HS_GRPC_FRAME_BYTES},
    };
    const hs_grpc *grpc = connection->grpc;
    nghttp2_session *session;

    if (nghttp2_session_server_new2(&session, grpc->callbacks, connection, grpc->options) != 0)
        return false;
    connection->session = session;
    return nghttp2_submit_settings(session, 0, settings, HS_COUNT_OF(settings)) == 0 &&
           nghttp2_session_set_local_window_size(session, 0, 0, CONNECTION_WINDOW_BYTES) == 0;
}
