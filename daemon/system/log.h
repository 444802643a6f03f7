/* log.h - one line on standard error for each event.
 *
 * Control characters and broken UTF-8 are escaped, so text from a client or a file cannot forge a line.
 *
 * Threads: any may log. Configure it before starting others. */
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

/* Until this is called the log is a command's: warnings and errors, with no time. */
void hs_log_as_daemon(hs_log_level level);
void hs_log(hs_log_level level, const char *format, ...) HS_PRINTF(2, 3);

#endif
