#include "daemon/config/systemd_credentials.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "api/base/names.h"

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

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;

    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static bool is_used(const hs_config *config, const char *path)
{
    for (size_t i = 0; i < HS_COUNT_OF(secrets); i++) {
        const char *field = *(const char *const *)(const void *)((const char *)config + secrets[i].offset);

        if (field && is_same_file(hs_config_path(config, field).text, path))
            return true;
    }
    return config->file && is_same_file(config->file, path);
}

static hs_status check_credential(const hs_config *config, const char *folder, const char *name,
                                  hs_error *err)
{
    if (name[0] == '.' || is_used(config, hs_path_of("%s/%s", folder, name).text))
        return HS_OK;
    HS_TRY(hs_names_find(HS_NAMES("credential", secrets, HS_COUNT_OF(secrets)), name, &(int){0}, err));
    hs_log(HS_LOG_WARNING, "the credential \"%s\" is not used, since the settings have that key", name);
    return HS_OK;
}

hs_status hs_config_check_credentials(const hs_config *config, hs_error *err)
{
    const char *folder = find_folder();
    DIR *listing = folder ? opendir(folder) : NULL;
    hs_status status = folder && !listing && errno != ENOENT ? hs_fail_errno(err) : HS_OK;

    for (const struct dirent *entry; listing && status == HS_OK && (entry = readdir(listing));)
        status = check_credential(config, folder, entry->d_name, err);
    if (listing)
        closedir(listing);
    if (status == HS_OK)
        return HS_OK;
    hs_error_prefix(err, "systemd's credentials in %s", folder);
    return hs_error_append(
        err, "; going on without it might leave the server open, so mend its LoadCredential= line");
}
