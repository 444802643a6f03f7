#include "pull/digest.h"

#include <fcntl.h>
#include <gnutls/crypto.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static hs_hash_text to_hexadecimal(const uint8_t *digest, size_t digits)
{
    hs_hash_text out = {""};

    for (size_t i = 0; i < digits / 2; i++)
        snprintf(out.text + 2 * i, 3, "%02x", digest[i]);
    return out;
}

static bool has_hash(int fd, const hs_hash_text *hash)
{
    const size_t digits = strlen(hash->text);
    const bool is_git_blob = digits == HS_SHA1_DIGITS;
    uint8_t digest[HS_SHA256_DIGITS / 2];
    char chunk[1 << 16];
    gnutls_hash_hd_t state;
    struct stat about;
    ssize_t count = 0;

    if (fstat(fd, &about) != 0 || !S_ISREG(about.st_mode) ||
        gnutls_hash_init(&state, is_git_blob ? GNUTLS_DIG_SHA1 : GNUTLS_DIG_SHA256) != 0)
        return false;
    /* Git hashes a header first, with its NUL. */
    if (is_git_blob)
        count = snprintf(chunk, sizeof chunk, "blob %jd", (intmax_t)about.st_size) + 1;
    do
        gnutls_hash(state, chunk, (size_t)count);
    while ((count = read(fd, chunk, sizeof chunk)) > 0);
    gnutls_hash_deinit(state, digest);
    return count == 0 && strcmp(to_hexadecimal(digest, digits).text, hash->text) == 0;
}

bool hs_file_has_hash(int at, const char *path, const hs_hash_text *hash)
{
    const int fd = openat(at, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const bool is_same = fd >= 0 && has_hash(fd, hash);

    if (fd >= 0)
        close(fd);
    return is_same;
}

bool hs_file_is_copy(int at, const char *path, const hs_remote_file *file)
{
    struct stat about;

    return fstatat(at, path, &about, 0) == 0 && (uint64_t)about.st_size == file->size &&
           hs_file_has_hash(at, path, &file->hash);
}

hs_hash_text hs_hash_of_text(const char *text)
{
    uint8_t digest[HS_SHA256_DIGITS / 2] = {0};

    gnutls_hash_fast(GNUTLS_DIG_SHA256, text, strlen(text), digest);
    return to_hexadecimal(digest, HS_SHA256_DIGITS);
}
