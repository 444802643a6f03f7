#include "daemon/net/keys.h"

#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <string.h>

#include "api/base/text.h"
#include "daemon/system/files.h"

enum {
    MAX_FILE_BYTES = 1 << 20,
};

bool hs_key_hash(const char *key, size_t length, char out[HS_KEY_HASH_BYTES])
{
    return gnutls_hash_fast(GNUTLS_DIG_SHA256, key, length, out) == 0;
}

static hs_status add_line(hs_buffer *hashes, char *line, hs_error *err)
{
    const char *key = line + strspn(line, " \t");
    size_t length = 0;
    char digest[HS_KEY_HASH_BYTES];

    while (key[length] > ' ' && key[length] < 0x7f)
        length++;
    if (*key == '#')
        return HS_OK;
    if (key[length + strspn(key + length, " \t")] != '\0')
        return hs_fail(err, HS_INVALID, "a key is printable ASCII with no space in it, alone on its line");
    if (length == 0)
        return HS_OK;
    hashes->failed |= !hs_key_hash(key, length, digest);
    hs_buffer_append(hashes, digest, sizeof digest);
    return hashes->failed ? hs_out_of_memory(err) : HS_OK;
}

static hs_status add_lines(hs_buffer *hashes, hs_buffer *text, hs_error *err)
{
    char *rest, *line;

    HS_TRY(hs_lines_begin(text, &rest, err));
    for (int number = 1; (line = hs_lines_next(&rest)); number++)
        if (add_line(hashes, line, err) != HS_OK)
            return hs_error_prefix(err, "line %d", number);
    return HS_OK;
}

hs_status hs_keys_read(hs_keys *keys, const char *path, hs_error *err)
{
    hs_buffer text = {0}, hashes = {0};
    hs_status status = hs_read_whole_file(path, MAX_FILE_BYTES, &text, err);

    if (status == HS_OK)
        status = add_lines(&hashes, &text, err);
    if (text.data)
        explicit_bzero(text.data, text.length);
    hs_buffer_free(&text);
    hs_buffer_free(status == HS_OK ? &keys->hashes : &hashes);
    if (status != HS_OK)
        return hs_error_prefix(err, "%s", path);
    keys->hashes = hashes;
    return HS_OK;
}

bool hs_keys_have(const hs_keys *keys, const char *key)
{
    char digest[HS_KEY_HASH_BYTES];
    bool found = false;

    if (!key || keys->hashes.length == 0 || !hs_key_hash(key, strlen(key), digest))
        return false;
    for (size_t at = 0; at < keys->hashes.length; at += HS_KEY_HASH_BYTES)
        found |= gnutls_memcmp(keys->hashes.data + at, digest, HS_KEY_HASH_BYTES) == 0;
    return found;
}

void hs_keys_free(hs_keys *keys)
{
    hs_buffer_free(&keys->hashes);
}
