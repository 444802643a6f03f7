/* systemd_credentials.h - keys and certificates that come by LoadCredential=, named after their settings. */
#ifndef HS_DAEMON_SYSTEMD_CREDENTIALS_H
#define HS_DAEMON_SYSTEMD_CREDENTIALS_H

#include "daemon/config/config.h"

/* Sets each of tls_certificate, tls_key, keys_file and admin_keys_file that is unset and has a credential. */
hs_status hs_config_take_credentials(hs_config *config, hs_error *err);
/* A misspelt name must not leave the server open without a word. */
void hs_config_warn_of_unused_credentials(const hs_config *config);

#endif
