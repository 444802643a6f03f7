#include "daemon/config/settings_file.h"

#include <string.h>

#include "api/base/text.h"
#include "api/json/cursor.h"
#include "api/json/json_load.h"
#include "api/json/search.h"
#include "api/json/syntax_hints.h"
#include "daemon/system/files.h"

enum {
    MAX_FILE_BYTES = 16 << 20,
};

/* `storage` needs freeing even if this fails. */
static hs_status read_text(const char *path, hs_buffer *storage, hs_cursor *out, hs_error *err)
{
    HS_TRY(hs_read_whole_file(path, MAX_FILE_BYTES, storage, err));

    size_t length = storage->length;

    *out = (hs_cursor){.at = storage->data, .end = storage->data + length};
    return hs_text_skip_mark(&out->at, &length, err);
}

static hs_status parse(hs_cursor text, json_t **out, hs_error *err)
{
    json_error_t fault;
    const hs_status status =
        hs_json_load(text.at, (size_t)(text.end - text.at), JSON_REJECT_DUPLICATES, out, &fault, err);

    if (status != HS_INVALID)
        return status;
    hs_advise_on_json(text.at, (size_t)(text.end - text.at), (size_t)fault.position, err);
    return hs_error_prefix(err, "line %d, column %d: not valid JSON", HS_MAX(fault.line, 1),
                           HS_MAX(fault.column, 1));
}

hs_status hs_settings_parse_file(const char *path, json_t **out, hs_error *err)
{
    hs_buffer storage = {0};
    hs_cursor text;
    hs_status status = read_text(path, &storage, &text, err);

    if (status == HS_OK)
        status = parse(text, out, err);
    hs_buffer_free(&storage);
    return status;
}

/* Moves from before an object to its member's value, and gives where the key is; or NULL. */
static const char *enter(hs_cursor *text, const char *key, size_t key_length)
{
    if (!hs_cursor_take(text, "{"))
        return NULL;
    for (int depth = 1; depth > 0 && text->at < text->end;) {
        const char *start = text->at++;

        depth += (*start == '{') - (*start == '}');
        if (*start != '"')
            continue;
        text->at = hs_string_end(text->at, text->end);
        if (depth == 1 && (size_t)(text->at - start) == key_length + 2 &&
            memcmp(start + 1, key, key_length) == 0 && hs_cursor_take(text, ":"))
            return start;
    }
    return NULL;
}

static const char *find_fault(hs_cursor text, const char *const *within, const char *message)
{
    const char *found = NULL, *deeper;

    for (; *within; within++)
        if (!(found = enter(&text, *within, strlen(*within))))
            return NULL;
    for (const char *open, *close; (open = strchr(message, '"')) && (close = strchr(open + 1, '"'));
         message = close + 1) {
        deeper = enter(&text, open + 1, (size_t)(close - open - 1));
        if (!deeper)
            break;
        found = deeper;
    }
    return found;
}

void hs_settings_locate(const char *path, const char *const *within, hs_error *err)
{
    hs_buffer storage = {0};
    hs_cursor text;
    hs_error no_matter;

    if (hs_check_regular_file(path, &no_matter) == HS_OK &&
        read_text(path, &storage, &text, &no_matter) == HS_OK) {
        const char *fault = find_fault(text, within, err->message);

        if (fault)
            hs_error_locate(err, text.at, (size_t)(fault - text.at));
    }
    hs_buffer_free(&storage);
}
