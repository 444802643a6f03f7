/* page.h - serves the status page's own files. They hold no data, so they need no key.
 *
 * Threads: any thread. */
#ifndef HS_DAEMON_PAGE_H
#define HS_DAEMON_PAGE_H

#include "api/message.h"

/* `path` is the one that was asked for, since the page's links are relative to it. */
hs_message hs_page_index(const char *path);
/* False if the page has no such file. */
bool hs_page_find_file(const char *name, hs_message *out);

#endif
