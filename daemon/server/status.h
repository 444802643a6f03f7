/* status.h - all that the status page polls for, in one answer.
 *
 * /metrics has most of it, but at 40 times the size and without the reasons, and the repository's index reads
 * the disk.
 *
 * Threads: the loop's. */
#ifndef HS_DAEMON_STATUS_H
#define HS_DAEMON_STATUS_H

#include "daemon/server/service.h"

/* `why_not` is NULL if the server is ready. */
hs_reply hs_reply_status(const hs_service *service, const hs_error *why_not);

#endif
