#include "engine/import/import.h"

#include <string.h>

static bool starts_with(const char *head, const char *text)
{
    return strncmp(head, text, strlen(text)) == 0;
}

static bool is_named_as_program(const char *path)
{
    const char *dot = strrchr(path, '.');

    return dot && strcmp(dot, ".pte") == 0;
}

/* Names what people commonly have in place of a model. An ONNX file has no mark of its own. */
static hs_status check_format(hs_model_file *source, hs_error *err)
{
    const hs_file *file = &source->file;
    char head[32] = "";

    if (file->size == 0)
        return hs_fail(err, HS_INVALID, "the file is empty");
    HS_TRY(hs_file_read(file, 0, HS_MIN(file->size, sizeof head), head, err));
    source->is_program = starts_with(head + 4, "ET12");
    if (source->is_program)
        return HS_OK;
    if (starts_with(head + 4, "FT01FH01"))
        return hs_fail(err, HS_INVALID, "it holds only weights: serve the .pte that was exported with it");
    if (starts_with(head, "version https://git-lfs"))
        return hs_fail(err, HS_INVALID,
                       "it is a Git LFS pointer, not a model: fetch the model with git lfs pull");
    if (starts_with(head, "PK\3\4"))
        return hs_fail(
            err, HS_INVALID,
            "it is a zip archive, such as a PyTorch checkpoint: export the model to ONNX or ExecuTorch");
    if (is_named_as_program(file->path))
        return hs_fail(err, HS_INVALID,
                       "it is not an ExecuTorch program, or is damaged: bytes 4 to 7 are not \"ET12\"");
    return HS_OK;
}

hs_status hs_model_file_open(const char *path, const hs_model_options *options, hs_model_file *out,
                             hs_error *err)
{
    *out = (hs_model_file){options->method};
    HS_TRY(hs_file_open(path, &out->file, err));
    out->file.observer = options->observer;

    const hs_status status = check_format(out, err);

    if (status != HS_OK)
        hs_file_close(&out->file);
    return status;
}

hs_status hs_add_property(hs_imported *imported, hs_pool *names, const void *key, size_t key_size,
                          const void *value, size_t value_size, hs_error *err)
{
    if (imported->property_count == HS_MAX_PROPERTIES)
        return HS_OK;
    if (!imported->properties)
        imported->properties = hs_pool_new(names, hs_property, HS_MAX_PROPERTIES);

    const hs_property added = {hs_pool_copy(names, key, key_size), hs_pool_copy(names, value, value_size)};

    if (!imported->properties || !added.key || !added.value)
        return hs_out_of_memory(err);
    imported->properties[imported->property_count++] = added;
    return HS_OK;
}

hs_status hs_import(const hs_model_file *source, hs_pool *names, hs_store *store, hs_imported *out,
                    hs_error *err)
{
    if (source->is_program)
        return hs_import_pte(source, names, store, out, err);
    if (source->method)
        return hs_fail(err, HS_INVALID, "a method is named, but only an ExecuTorch program has methods");
    return hs_import_onnx(&source->file, names, store, out, err);
}
