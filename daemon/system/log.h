/* log.h - one line for each event, as text or as JSON, and optionally one for each request.
 *
 * Control characters and broken UTF-8 are escaped, so text from a client or a file cannot forge a line.
 *
 * Threads: any thread may log. Only the main thread starts, reopens and stops the log, and stopping comes
 *          last. */
#ifndef HS_DAEMON_LOG_H
#define HS_DAEMON_LOG_H

#include "hotshape/base.h"

typedef enum hs_log_level {
    HS_LOG_ERROR,
    HS_LOG_WARNING,
    HS_LOG_INFO,
    HS_LOG_DEBUG,
    HS_LOG_LEVEL_COUNT,
} hs_log_level;

extern const char *const hs_log_level_names[HS_LOG_LEVEL_COUNT];

typedef struct hs_log_options {
    hs_log_level level;
    bool as_json;
    const char *access_file; /* NULL for standard error, where events go */
} hs_log_options;

/* Starts the server's log, after which logging never blocks. Before this call the log suits a command: it has
 * only warnings and errors, without timestamps, and writes them at once. */
hs_status hs_log_start(const hs_log_options *options, hs_error *err);
/* Opens the access log's file again, as log rotation needs. */
hs_status hs_log_reopen(hs_error *err);
void hs_log_stop(void);

void hs_log(hs_log_level level, const char *format, ...) HS_PRINTF(2, 3);

typedef struct hs_access {
    const char *request_id, *peer, *method, *path;
    const char *trace_id;    /* empty if there is none */
    const char *grpc_status; /* NULL for HTTP */
    int status;
    size_t received_bytes, sent_bytes;
    uint64_t ns;
} hs_access;

void hs_log_access(const hs_access *access);

#endif
