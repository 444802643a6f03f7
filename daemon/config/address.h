/* address.h - where to listen: HOST:PORT, [IPV6]:PORT or unix:PATH. Any thread may call it. */
#ifndef HS_DAEMON_ADDRESS_H
#define HS_DAEMON_ADDRESS_H

#include "hotshape/base.h"

typedef struct hs_address {
    const char *text;      /* borrowed */
    const char *unix_path; /* within `text`; NULL for TCP */
    char host[256];
    const char *port; /* within `text` */
} hs_address;

/* Checks the form only; a host name is looked up when the socket is opened. */
hs_status hs_address_parse(const char *text, hs_address *out, hs_error *err);
/* For a path with no "unix:" before it. Of `out` it sets only unix_path. */
hs_status hs_address_parse_unix(const char *path, hs_address *out, hs_error *err);

#endif
