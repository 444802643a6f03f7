/* address.h - parses an address to listen on (HOST:PORT, [IPV6]:PORT or unix:PATH), and a host as a URL
 * writes it. Any thread may call these. */
#ifndef HS_DAEMON_ADDRESS_H
#define HS_DAEMON_ADDRESS_H

#include "hotshape/base.h"

struct sockaddr;

typedef struct hs_address {
    const char *text;      /* borrowed */
    const char *unix_path; /* within `text`; NULL for TCP */
    char host[256];
    const char *port; /* within `text` */
} hs_address;

/* Checks the form only; a host name is looked up when the socket is opened. */
hs_status hs_address_parse(const char *text, hs_address *out, hs_error *err);
/* Parses a socket's path that has no "unix:" before it. It sets only `out->unix_path`. */
hs_status hs_address_parse_unix(const char *path, hs_address *out, hs_error *err);

typedef struct hs_host_name {
    char name[256]; /* in lower case, with no final dot; an IPv6 address keeps its brackets */
    bool is_address, is_loopback, has_port;
} hs_host_name;

/* Parses NAME, IPV4 or [IPV6], with an optional :PORT. Nothing is looked up. */
bool hs_host_parse(const char *text, hs_host_name *out);
bool hs_is_loopback(const struct sockaddr *address);

#endif
