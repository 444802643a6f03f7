/* page.h - serves the status page's own files. They hold no data, so they need no key.
 *
 * Threads: any. */
#ifndef HS_DAEMON_PAGE_H
#define HS_DAEMON_PAGE_H

#include "api/reply.h"

/* For the page's data too: no cache keeps it, and no browser takes it for anything but its type. */
extern const hs_header hs_page_headers[];

/* `path` is the one that was asked for, since the page's links are relative to it. */
hs_reply hs_reply_page(const char *path);
hs_reply hs_reply_page_file(const char *name);

#endif
