/* credentials.h - the server's certificate and its clients' keys, from the files that the settings name.
 *
 * Ownership: the caller sets `config`, and the other fields start as 0. A certificate is freed with its last
 *            reference, so a connection keeps the certificate that it began with.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_CREDENTIALS_H
#define HS_DAEMON_CREDENTIALS_H

#include <gnutls/gnutls.h>

#include "daemon/config/config.h"
#include "daemon/net/keys.h"
#include "daemon/net/role.h"

typedef struct hs_certificate {
    gnutls_certificate_credentials_t credentials;
    size_t references;
} hs_certificate;

typedef struct hs_credentials {
    const hs_config *config;
    hs_certificate *certificate; /* NULL without TLS */
    hs_keys client_keys, admin_keys;
} hs_credentials;

/* Reads or rereads every file. If a file fails, what was read from it before stays in force. */
hs_status hs_credentials_read(hs_credentials *credentials, hs_error *err);
void hs_credentials_free(hs_credentials *credentials);

/* Returns the role that a key grants. `key` is NULL for a request that has none. */
hs_role hs_credentials_role(const hs_credentials *credentials, const char *key);
/* Drops a reference. `certificate` may be NULL. */
void hs_certificate_release(hs_certificate *certificate);

#endif
