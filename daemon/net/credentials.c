#include "daemon/net/credentials.h"

#include <stdlib.h>
#include <unistd.h>

void hs_certificate_release(hs_certificate *certificate)
{
    if (!certificate || --certificate->references > 0)
        return;
    gnutls_certificate_free_credentials(certificate->credentials);
    free(certificate);
}

static hs_status read_certificate(hs_credentials *credentials, hs_error *err)
{
    const hs_config *config = credentials->config;
    const hs_path chain = hs_config_path(config, config->tls_certificate),
                  key = hs_config_path(config, config->tls_key);

    if (access(chain.text, R_OK) != 0)
        return hs_fail(err, HS_IO, "\"tls_certificate\": %s: %m", chain.text);
    if (access(key.text, R_OK) != 0)
        return hs_fail(err, HS_IO, "\"tls_key\": %s: %m", key.text);

    hs_certificate *fresh = malloc(sizeof *fresh);

    if (!fresh || gnutls_certificate_allocate_credentials(&fresh->credentials) != 0) {
        free(fresh);
        return hs_out_of_memory(err);
    }
    fresh->references = 1;

    const int fault =
        gnutls_certificate_set_x509_key_file(fresh->credentials, chain.text, key.text, GNUTLS_X509_FMT_PEM);

    hs_certificate_release(fault < 0 ? fresh : credentials->certificate);
    if (fault < 0)
        return hs_fail(err, HS_INVALID, "%s and %s must be a certificate and its unencrypted key, in PEM: %s",
                       chain.text, key.text, gnutls_strerror(fault));
    credentials->certificate = fresh;
    return HS_OK;
}

static hs_status read_keys(hs_keys *keys, const hs_config *config, const char *file, hs_error *err)
{
    if (!file)
        return HS_OK;

    const hs_path path = hs_config_path(config, file);

    HS_TRY(hs_keys_read(keys, path.text, err));
    if (keys->hashes.length == 0)
        hs_log(HS_LOG_WARNING, "%s holds no key, so it admits nobody; put one on each line", path.text);
    return HS_OK;
}

hs_status hs_credentials_read(hs_credentials *credentials, hs_error *err)
{
    const hs_config *config = credentials->config;
    hs_status status = HS_OK;

    /* A broken certificate must not keep a key from being revoked. */
    if (config->tls_certificate && read_certificate(credentials, err) != HS_OK)
        status = err->status;
    if (read_keys(&credentials->client_keys, config, config->keys_file, err) != HS_OK)
        status = hs_error_prefix(err, "\"keys_file\"");
    if (read_keys(&credentials->admin_keys, config, config->admin_keys_file, err) != HS_OK)
        status = hs_error_prefix(err, "\"admin_keys_file\"");
    return status;
}

void hs_credentials_free(hs_credentials *credentials)
{
    hs_certificate_release(credentials->certificate);
    hs_keys_free(&credentials->client_keys);
    hs_keys_free(&credentials->admin_keys);
}

hs_role hs_credentials_role(const hs_credentials *credentials, const char *key)
{
    const bool is_client = hs_keys_have(&credentials->client_keys, key);

    if (hs_keys_have(&credentials->admin_keys, key))
        return HS_ADMIN;
    return is_client || !credentials->config->keys_file ? HS_CLIENT : HS_ANYONE;
}
