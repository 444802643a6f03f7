#include "daemon/system/log.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "api/text.h"

enum {
    LINE_BYTES = PIPE_BUF, /* so that a pipe takes a line whole */
};

const char *const hs_log_level_names[HS_LOG_LEVEL_COUNT] = {"error", "warning", "info", "debug"};

static hs_log_level most_detailed = HS_LOG_WARNING;
static bool with_time;

void hs_log_as_daemon(hs_log_level level)
{
    most_detailed = level;
    with_time = true;
}

static size_t write_prefix(char line[LINE_BYTES], hs_log_level level)
{
    const char *name = hs_log_level_names[level];
    struct timespec now;
    struct tm utc;

    if (!with_time)
        return (size_t)snprintf(line, LINE_BYTES, PACKAGE_NAME ": %s: ", name);
    clock_gettime(CLOCK_REALTIME, &now);

    size_t at = strftime(line, LINE_BYTES, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &utc));

    return at + (size_t)snprintf(line + at, LINE_BYTES - at, ".%03ldZ %s: ", now.tv_nsec / 1000000, name);
}

static size_t write_escaped(char line[LINE_BYTES], size_t at, const char *text)
{
    while (*text && at < LINE_BYTES - sizeof "\\xff") {
        size_t length = hs_printable_length(text);

        if (length == 0) {
            at += (size_t)snprintf(line + at, LINE_BYTES - at, "\\x%02x", (unsigned char)*text++);
        } else {
            memcpy(line + at, text, length);
            at += length;
            text += length;
        }
    }
    return at;
}

void hs_log(hs_log_level level, const char *format, ...)
{
    char message[LINE_BYTES], line[LINE_BYTES];
    va_list args;

    if (level > most_detailed)
        return;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    size_t length = write_escaped(line, write_prefix(line, level), message);

    line[length++] = '\n';
    fwrite(line, 1, length, stderr);
}
