#include "engine/import/import.h"

#include <string.h>

static bool starts_with(const char *head, const char *text)
{
    return strncmp(head, text, strlen(text)) == 0;
}

/* Names what people commonly have in place of a model. An ONNX file has no mark of its own. */
static hs_status check_format(const hs_file *file, hs_error *err)
{
    char head[32] = "";

    if (file->size == 0)
        return hs_fail(err, HS_INVALID, "the file is empty");
    HS_TRY(hs_file_read(file, 0, HS_MIN(file->size, sizeof head), head, err));
    if (starts_with(head + 4, "ET12"))
        return hs_fail(err, HS_UNSUPPORTED, "it is an ExecuTorch program, and this version reads only ONNX");
    if (starts_with(head, "version https://git-lfs"))
        return hs_fail(err, HS_INVALID,
                       "it is a Git LFS pointer, not a model: fetch the model with git lfs pull");
    if (starts_with(head, "PK\3\4"))
        return hs_fail(err, HS_INVALID,
                       "it is a zip archive, such as a PyTorch checkpoint: export the model to ONNX");
    return HS_OK;
}

hs_status hs_import(const char *path, hs_pool *names, hs_store *store, hs_imported *out, hs_error *err)
{
    hs_file file;

    HS_TRY(hs_file_open(path, &file, err));

    hs_status status = check_format(&file, err);

    if (status == HS_OK)
        status = hs_import_onnx(path, &file, names, store, out, err);
    hs_file_close(&file);
    return status;
}
