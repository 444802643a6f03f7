#include "daemon/config/systemd_credentials.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

static const struct secret {
    const char *name;
    size_t offset;
} secrets[HS_CREDENTIAL_COUNT] = {
    {"tls_certificate", offsetof(hs_config, tls_certificate)},
    {"tls_key", offsetof(hs_config, tls_key)},
    {"keys_file", offsetof(hs_config, keys_file)},
    {"admin_keys_file", offsetof(hs_config, admin_keys_file)},
};

static const char *find_folder(void)
{
    const char *folder = getenv("CREDENTIALS_DIRECTORY");

    return folder && folder[0] == '/' ? folder : NULL;
}

hs_status hs_config_take_credentials(hs_config *config, hs_error *err)
{
    const char *folder = find_folder();

    for (size_t i = 0; folder && i < HS_COUNT_OF(secrets); i++) {
        const char **field = (const char **)(void *)((char *)config + secrets[i].offset);
        const hs_path path = hs_path_of("%s/%s", folder, secrets[i].name);

        if (*field || !hs_is_file(path.text))
            continue;
        *field = config->credential_paths[i] = strdup(path.text);
        if (!*field)
            return hs_out_of_memory(err);
    }
    return HS_OK;
}

static bool is_used(const hs_config *config, const char *path)
{
    for (size_t i = 0; i < HS_COUNT_OF(secrets); i++) {
        const char *field = *(const char *const *)(const void *)((const char *)config + secrets[i].offset);

        if (field && strcmp(hs_config_path(config, field).text, path) == 0)
            return true;
    }
    return false;
}

void hs_config_warn_of_unused_credentials(const hs_config *config)
{
    const char *folder = find_folder();
    DIR *listing = folder ? opendir(folder) : NULL;

    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (entry->d_name[0] != '.' && !is_used(config, hs_path_of("%s/%s", folder, entry->d_name).text))
            hs_log(HS_LOG_WARNING,
                   "the credential \"%s\" is not used; only tls_certificate, tls_key, keys_file and "
                   "admin_keys_file are, unless the settings have that key",
                   entry->d_name);
    closedir(listing);
}
