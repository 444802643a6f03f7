#include "daemon/system/log.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "api/base/text.h"
#include "daemon/system/files.h"
#include "daemon/system/spool.h"

enum {
    LINE_BYTES = PIPE_BUF,
    SPARE_BYTES = 256, /* that text leaves for keys, numbers and the end of the line */
};

const char *const hs_log_level_names[HS_LOG_LEVEL_COUNT] = {"error", "warning", "info", "debug"};

static struct {
    hs_log_level level;
    bool as_json, is_journal;
    hs_spool *events, *accesses; /* the second only for a file of its own */
    hs_path access_file;
    int access_fd;
} the_log = {.level = HS_LOG_WARNING, .access_fd = -1};

/* Lines */

struct line {
    size_t length;
    char text[LINE_BYTES];
};

HS_PRINTF(2, 3) static void add(struct line *line, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    line->length += (size_t)vsnprintf(line->text + line->length, LINE_BYTES - line->length, format, args);
    va_end(args);
}

static void add_escaped(struct line *line, const char *text, bool is_quoted)
{
    while (*text && line->length < LINE_BYTES - SPARE_BYTES) {
        const size_t length = hs_printable_length(text);

        if (length == 0) {
            add(line, "%s\\x%02x", the_log.as_json ? "\\" : "", (unsigned char)*text++);
            continue;
        }
        if (is_quoted && (*text == '"' || *text == '\\'))
            line->text[line->length++] = '\\';
        memcpy(line->text + line->length, text, length);
        line->length += length;
        text += length;
    }
}

static void add_key(struct line *line, const char *key)
{
    add(line, the_log.as_json ? ",\"%s\":" : " %s=", key);
}

static void add_text_field(struct line *line, const char *key, const char *text)
{
    add_key(line, key);
    add(line, "\"");
    add_escaped(line, text, true);
    add(line, "\"");
}

/* A child inherits the variable, but its standard error may have been sent elsewhere. */
static bool is_writing_to_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat about;
    char own[48];

    if (!stream || fstat(STDERR_FILENO, &about) != 0)
        return false;
    snprintf(own, sizeof own, "%ju:%ju", (uintmax_t)about.st_dev, (uintmax_t)about.st_ino);
    return strcmp(stream, own) == 0;
}

/* The journal takes the priority from the line's start, and keeps the time itself. */
static void begin(struct line *line, const hs_spool *spool, const char *level, int priority)
{
    const bool is_journal = spool ? spool == the_log.events && the_log.is_journal : is_writing_to_journal();
    struct timespec now;
    struct tm utc;
    char seconds[32];

    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));
    line->length = 0;
    if (is_journal)
        add(line, "<%d>", priority);
    if (is_journal && !the_log.as_json)
        add(line, "%s:", level);
    else if (!spool)
        add(line, PACKAGE_NAME ": %s:", level);
    else
        add(line, the_log.as_json ? "{\"time\":\"%s.%03ldZ\",\"level\":\"%s\"" : "%s.%03ldZ %s:", seconds,
            now.tv_nsec / 1000000, level);
}

static void end(struct line *line, hs_spool *spool)
{
    add(line, "%s\n", the_log.as_json ? "}" : "");
    if (spool)
        hs_spool_write(spool, line->text, line->length);
    else
        fwrite(line->text, 1, line->length, stderr);
}

void hs_log(hs_log_level level, const char *format, ...)
{
    static const int priorities[HS_LOG_LEVEL_COUNT] = {LOG_ERR, LOG_WARNING, LOG_INFO, LOG_DEBUG};
    char message[LINE_BYTES];
    struct line line;
    va_list args;

    if (level > the_log.level)
        return;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    begin(&line, the_log.events, hs_log_level_names[level], priorities[level]);
    if (the_log.as_json) {
        add_text_field(&line, "message", message);
    } else {
        add(&line, " ");
        add_escaped(&line, message, false);
    }
    end(&line, the_log.events);
}

void hs_log_access(const hs_access *access)
{
    hs_spool *spool = the_log.accesses ? the_log.accesses : the_log.events;
    struct line line;

    begin(&line, spool, "access", LOG_INFO);
    add_text_field(&line, "request_id", access->request_id);
    add_text_field(&line, "peer", access->peer);
    add_text_field(&line, "method", access->method);
    add_text_field(&line, "path", access->path);
    add_key(&line, "status");
    add(&line, "%d", access->status);
    add_key(&line, "received");
    add(&line, "%zu", access->received_bytes);
    add_key(&line, "sent");
    add(&line, "%zu", access->sent_bytes);
    add_key(&line, "ms");
    add(&line, "%.3f", (double)access->ns / 1e6);
    if (access->grpc_status)
        add_text_field(&line, "grpc_status", access->grpc_status);
    if (*access->trace_id)
        add_text_field(&line, "trace_id", access->trace_id);
    end(&line, spool);
}

/* Starting and stopping */

static hs_status open_access_file(int *out, hs_error *err)
{
    /* Without O_NONBLOCK, opening a pipe would wait for its reader. */
    *out = open(the_log.access_file.text, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0640);
    if (*out < 0)
        return hs_fail(err, HS_IO, "\"access_log\": %s: %m", the_log.access_file.text);
    return HS_OK;
}

hs_status hs_log_start(const hs_log_options *options, hs_error *err)
{
    /* A write that fails must only lose its line. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    HS_TRY(hs_spool_open(STDERR_FILENO, &the_log.events, err));
    the_log.level = options->level;
    the_log.as_json = options->as_json;
    the_log.is_journal = is_writing_to_journal();
    if (!options->access_file)
        return HS_OK;
    the_log.access_file = hs_path_of("%s", options->access_file);
    HS_TRY(open_access_file(&the_log.access_fd, err));
    return hs_spool_open(the_log.access_fd, &the_log.accesses, err);
}

hs_status hs_log_reopen(hs_error *err)
{
    int fd;

    if (!the_log.accesses)
        return HS_OK;
    HS_TRY(open_access_file(&fd, err));
    dup3(fd, the_log.access_fd, O_CLOEXEC);
    close(fd);
    return HS_OK;
}

void hs_log_stop(void)
{
    hs_spool_close(the_log.accesses);
    hs_spool_close(the_log.events);
    the_log.accesses = the_log.events = NULL;
}
