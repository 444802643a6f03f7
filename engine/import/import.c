#include "engine/import/import.h"

#include <string.h>

#include "engine/base/block.h"
#include "engine/base/file.h"

static bool has_at(const hs_model_file *file, size_t offset, const char *text)
{
    return file->size >= offset + strlen(text) && memcmp(file->data + offset, text, strlen(text)) == 0;
}

/* Names what people commonly have in place of a model. An ONNX file has no mark of its own. */
static hs_status check_format(const hs_model_file *file, hs_error *err)
{
    if (file->size == 0)
        return hs_fail(err, HS_INVALID, "the file is empty");
    if (has_at(file, 4, "ET12"))
        return hs_fail(err, HS_UNSUPPORTED, "it is an ExecuTorch program, and this version reads only ONNX");
    if (has_at(file, 0, "version https://git-lfs"))
        return hs_fail(err, HS_INVALID,
                       "it is a Git LFS pointer, not a model: fetch the model with git lfs pull");
    if (has_at(file, 0, "PK\3\4"))
        return hs_fail(err, HS_INVALID,
                       "it is a zip archive, such as a PyTorch checkpoint: export the model to ONNX");
    return HS_OK;
}

static hs_status read_whole(const hs_file *source, hs_model_file *out, hs_error *err)
{
    const size_t largest_protobuf = INT32_MAX;

    if (source->size > largest_protobuf)
        return hs_fail(err, HS_TOO_LARGE, "the file is over 2 GiB: save its weights as external data");
    out->size = source->size;
    out->data = hs_block_alloc(out->size);
    return out->data ? hs_file_read(source, 0, out->size, out->data, err) : hs_out_of_memory(err);
}

hs_status hs_import(const char *path, hs_pool *names, hs_store *store, hs_imported *out, hs_error *err)
{
    hs_model_file file = {.path = path};
    hs_file source;

    HS_TRY(hs_file_open(path, &source, err));

    hs_status status = read_whole(&source, &file, err);

    hs_file_close(&source);
    if (status == HS_OK)
        status = check_format(&file, err);
    if (status == HS_OK)
        status = hs_import_onnx(&file, names, store, out, err);
    hs_block_free(file.data, file.size);
    return status;
}
