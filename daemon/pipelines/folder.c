#include "daemon/pipelines/folder.h"

#include "api/base/text.h"
#include "api/json/json_load.h"

enum {
    MAX_FILE_BYTES = 8 << 20, /* a classifier's config.json may list tens of thousands of labels */
};

hs_path hs_model_folder_join(const char *subfolder, const char *file)
{
    return hs_path_of("%s%s%s", subfolder, *subfolder ? "/" : "", file);
}

bool hs_model_folder_has(const hs_model_folder *folder, const char *file)
{
    const hs_path path = hs_path_of("%s/%s", folder->path, file);

    hs_watch_add(folder->watch, path.text);
    return hs_is_file(path.text);
}

hs_status hs_model_folder_resolve(const hs_model_folder *folder, const char *file, hs_path *out,
                                  hs_error *err)
{
    const hs_path path = hs_path_of("%s/%s", folder->path, file);

    hs_watch_add(folder->watch, path.text);
    if (hs_resolve_beside(folder->path, folder->model_file, path.text, out->text, err) != HS_OK ||
        hs_check_regular_file(out->text, err) != HS_OK)
        return hs_error_prefix(err, "%s", file);
    return HS_OK;
}

static hs_status parse(const hs_buffer *file, json_type type, json_t **out, hs_error *err)
{
    const char *text = file->data;
    size_t length = file->length;
    json_error_t fault;

    HS_TRY(hs_text_skip_mark(&text, &length, err));

    const hs_status status =
        hs_json_load(text, length, JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL, out, &fault, err);

    if (status == HS_INVALID)
        return hs_error_prefix(err, "line %d, column %d", fault.line, fault.column);
    if (status != HS_OK || json_typeof(*out) == type)
        return status;
    hs_json_describe_mismatch(err, type == JSON_ARRAY ? "a list" : "an object", *out);
    json_decref(*out);
    *out = NULL;
    return HS_INVALID;
}

hs_status hs_model_folder_read(const hs_model_folder *folder, const char *file, json_type type, json_t **out,
                               hs_error *err)
{
    hs_buffer text = {.is_budgeted = true};
    hs_path real;

    *out = NULL;
    if (!hs_model_folder_has(folder, file))
        return HS_OK;
    HS_TRY(hs_model_folder_resolve(folder, file, &real, err));

    hs_status status = hs_read_real_file(real.text, MAX_FILE_BYTES, &text, err);

    if (status == HS_OK)
        status = parse(&text, type, out, err);
    hs_buffer_free(&text);
    return status == HS_OK ? HS_OK : hs_error_prefix(err, "%s", file);
}

hs_status hs_json_field_flag(const json_t *object, const char *key, bool *out, hs_error *err)
{
    const json_t *value = hs_json_field(object, key);

    if (value && !json_is_boolean(value))
        return hs_json_bad_field(err, key, "true or false", value);
    if (value)
        *out = json_is_true(value);
    return HS_OK;
}

hs_status hs_json_field_name(const json_t *object, const char *key, const char **out, hs_error *err)
{
    const json_t *value = hs_json_field(object, key);

    if (value && !hs_json_name(value))
        return hs_json_bad_field(err, key, "a string", value);
    if (value)
        *out = hs_json_name(value);
    return HS_OK;
}

hs_status hs_json_field_count(const json_t *object, const char *key, size_t most, size_t *out, hs_error *err)
{
    const json_t *value = hs_json_field(object, key);
    char wanted[64];
    int64_t count;

    if (!value)
        return HS_OK;
    if (hs_json_read_size(value, &count) && count >= 1 && (uint64_t)count <= most) {
        *out = (size_t)count;
        return HS_OK;
    }
    snprintf(wanted, sizeof wanted, "a whole number from 1 to %zu", most);
    return hs_json_bad_field(err, key, wanted, value);
}

const char *hs_python_class_name(const char *path)
{
    const char *dot = strrchr(path, '.');

    return dot ? dot + 1 : path;
}
