#include "api/oip/repository_requests.h"

#include <string.h>

#include "api/base/text.h"
#include "api/json/json_load.h"

enum {
    MAX_BYTES = 16 << 10,
};

static const char no_uploads[] = "a model's files and settings come from the repository, not from a request";

/* Gives a new reference, or NULL for an empty body. */
static hs_status parse(hs_request_body body, json_t **out, hs_error *err)
{
    json_error_t fault;

    *out = NULL;
    if (body.length == 0)
        return HS_OK;
    if (body.length > MAX_BYTES || body.coding != HS_IDENTITY)
        return hs_fail(err, HS_UNSUPPORTED, "the body must be uncompressed, and of %d bytes at most: %s",
                       MAX_BYTES, no_uploads);
    HS_TRY(hs_text_skip_mark(&body.bytes, &body.length, err));

    const hs_status status = hs_json_load(body.bytes, body.length, JSON_REJECT_DUPLICATES, out, &fault, err);

    if (status == HS_INVALID)
        return hs_error_prefix(err, "the request is not valid JSON: line %d, column %d", fault.line,
                               HS_MAX(fault.column, 1));
    HS_TRY(status);
    return json_is_object(*out) ? HS_OK : hs_json_mismatch(err, "an object", *out);
}

hs_status hs_index_request_read(hs_request_body body, bool *out_only_ready, hs_error *err)
{
    json_t *root;
    hs_status status = parse(body, &root, err);
    const json_t *ready = json_object_get(root, "ready");

    *out_only_ready = json_is_true(ready);
    if (ready && !json_is_boolean(ready) && !json_is_null(ready))
        status = hs_json_mismatch(err, "true or false for \"ready\"", ready);
    json_decref(root);
    return status;
}

hs_status hs_load_parameters_check(json_t *parameters, hs_error *err)
{
    const char *key;
    json_t *value;

    json_object_foreach (parameters, key, value) {
        if (strcmp(key, "config") == 0 || strncmp(key, "file:", strlen("file:")) == 0)
            return hs_fail(err, HS_UNSUPPORTED, "the parameter \"%.100s\" is not supported: %s", key,
                           no_uploads);
    }
    return HS_OK;
}

hs_status hs_load_request_check(hs_request_body body, hs_error *err)
{
    json_t *root;
    hs_status status = parse(body, &root, err);

    if (status == HS_OK)
        status = hs_load_parameters_check(json_object_get(root, "parameters"), err);
    json_decref(root);
    return status;
}
