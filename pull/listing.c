#include "pull/listing.h"

#include <stdio.h>

#include "api/base/text.h"
#include "api/json/json_load.h"

#define LARGEST_FILE ((int64_t)1 << 44) /* so that no sum of sizes overflows */

static bool is_name_part(const char *text, size_t length)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
    const size_t longest = 96;

    return length > 0 && length <= longest && strspn(text, allowed) == length && *text != '.' && *text != '-';
}

bool hs_is_repository_name(const char *text)
{
    const size_t first = strcspn(text, "/");

    return is_name_part(text, first) &&
           (!text[first] || is_name_part(text + first + 1, strlen(text + first + 1)));
}

bool hs_is_plain_path(const char *text)
{
    bool starts_part = true;

    for (const char *at = text; *at; at += hs_printable_length(at)) {
        if (hs_printable_length(at) == 0 || *at == '\\' || (starts_part && (*at == '/' || *at == '.')))
            return false;
        starts_part = *at == '/';
    }
    return !starts_part && strlen(text) <= HS_MAX_REMOTE_PATH;
}

bool hs_hash_text_read(const char *text, hs_hash_text *out)
{
    const size_t digits = text ? strspn(text, "0123456789abcdef") : 0;

    if ((digits != HS_SHA1_DIGITS && digits != HS_SHA256_DIGITS) || text[digits])
        return false;
    memcpy(out->text, text, digits + 1);
    return true;
}

hs_status hs_parse_document(const hs_buffer *text, json_t **out, hs_error *err)
{
    const char *start = text->data ? text->data : "";
    size_t length = text->length;
    json_error_t fault;

    *out = NULL;
    HS_TRY(hs_text_skip_mark(&start, &length, err));
    return hs_json_load(start, length, JSON_ALLOW_NUL, out, &fault, err) == HS_OK
               ? HS_OK
               : hs_error_prefix(err, "it cannot be read as JSON");
}

hs_status hs_commit_read(const json_t *description, hs_hash_text *out, hs_error *err)
{
    return hs_hash_text_read(hs_json_name(json_object_get(description, "sha")), out)
               ? HS_OK
               : hs_fail(err, HS_INVALID, "the hub's answer names no commit");
}

hs_status hs_listing_add_page(json_t *listing, const json_t *page, hs_error *err)
{
    size_t index;
    json_t *entry;

    if (!json_is_array(page))
        return hs_fail(err, HS_INVALID, "the hub's answer is not a list of files");
    json_array_foreach(page, index, entry)
    {
        const char *type = hs_json_name(json_object_get(entry, "type")),
                   *path = hs_json_name(json_object_get(entry, "path"));

        if (!type || strcmp(type, "file") != 0 || !path || !hs_is_plain_path(path))
            continue;
        if (json_object_size(listing) == HS_MAX_LISTED_FILES)
            return hs_fail(err, HS_TOO_LARGE, "the repository has over %d files", HS_MAX_LISTED_FILES);
        if (json_object_set(listing, path, entry) != 0)
            return hs_out_of_memory(err);
    }
    return HS_OK;
}

hs_status hs_listing_find(const json_t *listing, const char *source, hs_remote_file *out, hs_error *err)
{
    const json_t *entry = json_object_get(listing, source), *lfs = hs_json_field(entry, "lfs");
    const json_t *content = lfs ? lfs : entry;
    int64_t size;

    if (!entry)
        return hs_fail(err, HS_NOT_FOUND, "the repository has no file \"%s\"", source);
    if (!hs_json_read_size(json_object_get(content, "size"), &size) || size > LARGEST_FILE)
        return hs_fail(err, HS_INVALID, "the hub gives no likely size for %s", source);
    *out = (hs_remote_file){.size = (uint64_t)size};
    if (!hs_hash_text_read(hs_json_name(json_object_get(content, "oid")), &out->hash))
        return hs_fail(err, HS_INVALID,
                       "the hub gives no hash for %s; if the repository is gated, accept its terms on its "
                       "page, and set HF_TOKEN",
                       source);
    snprintf(out->source, sizeof out->source, "%s", source);
    snprintf(out->path, sizeof out->path, "%s", source);
    return HS_OK;
}
