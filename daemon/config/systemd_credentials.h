/* systemd_credentials.h - keys and certificates that systemd passes with LoadCredential=. Each credential is
 * named after its setting. */
#ifndef HS_DAEMON_SYSTEMD_CREDENTIALS_H
#define HS_DAEMON_SYSTEMD_CREDENTIALS_H

#include "daemon/config/config.h"

/* Sets each of tls_certificate, tls_key, keys_file and admin_keys_file that is unset and has a credential. */
hs_status hs_config_take_credentials(hs_config *config, hs_error *err);
/* Refuses a credential of any other name, unless it is a file that the settings use. A misspelt name would
 * leave the server open. */
hs_status hs_config_check_credentials(const hs_config *config, hs_error *err);

#endif
