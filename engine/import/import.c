#include "engine/import/import.h"

#include <fnmatch.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "engine/import/huggingface/model.h"
#include "engine/import/onnx/model.h"
#include "engine/import/pte/coreml/package.h"
#include "engine/import/pte/method.h"
#include "engine/import/readers/safetensors.h"

enum {
    ONNX_FIRST_BYTE = 8, /* the tag of ir_version */
};

static hs_status refuse_format(const hs_format *format, hs_error *err)
{
    return hs_fail(err, HS_INVALID, "it is not an ONNX model or an ExecuTorch program, but %s: %s",
                   format->name, format->advice);
}

static bool is_named(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');

    return dot && strcasecmp(dot, extension) == 0;
}

static hs_model_kind kind_of(const char *path, const char *head, size_t size)
{
    if (memcmp(head + 4, "ET12", 4) == 0)
        return HS_MODEL_PROGRAM;
    if (fnmatch("*.safetensors.index.json", path, 0) == 0)
        return HS_MODEL_SAFETENSORS_INDEX;
    /* The name counts too, because an ONNX file may hold this mark by chance. */
    return is_named(path, ".safetensors") && hs_is_safetensors(head, size) ? HS_MODEL_SAFETENSORS
                                                                           : HS_MODEL_ONNX;
}

/* Names what people commonly have in place of a model. An ONNX file has no mark of its own. */
static hs_status check_format(hs_model_file *source, hs_error *err)
{
    const hs_file *file = &source->file;
    char head[HS_FORMAT_HEAD_BYTES] = "";
    const size_t size = HS_MIN(file->size, sizeof head);

    if (file->size == 0)
        return hs_fail(err, HS_INVALID, "the file is empty");
    HS_TRY(hs_file_read(file, 0, size, head, err));
    source->kind = kind_of(file->path, head, size);
    if (source->kind != HS_MODEL_ONNX)
        return HS_OK;
    source->format = hs_find_format(head, size);
    if (is_named(file->path, ".safetensors") && source->format)
        return hs_fail(err, HS_INVALID, "it is not a safetensors file, but %s: %s", source->format->name,
                       source->format->advice);
    if (is_named(file->path, ".safetensors"))
        return hs_fail(err, HS_INVALID, "it is not a safetensors file, or is damaged: it has no header");
    /* What starts as ONNX does may hold any mark by chance, so it is tried first. */
    if (source->format && (head[0] != ONNX_FIRST_BYTE || is_named(file->path, ".pte")))
        return refuse_format(source->format, err);
    if (is_named(file->path, ".mlmodel"))
        return hs_coreml_refuse_file(file, err);
    if (is_named(file->path, ".mlpackage"))
        return hs_fail(err, HS_INVALID, "it is a file, but a Core ML package is a folder");
    if (is_named(file->path, ".pte"))
        return hs_fail(err, HS_INVALID,
                       "it is not an ExecuTorch program, or is damaged: bytes 4 to 7 are not \"ET12\"");
    return HS_OK;
}

/* A Core ML package is a folder, and its manifest stands for it. */
static hs_status open_package(const char *path, const hs_model_options *options, hs_model_file *out,
                              hs_error *err)
{
    out->kind = HS_MODEL_COREML;
    if (snprintf(out->manifest_path, sizeof out->manifest_path, "%s/Manifest.json", path) >= PATH_MAX)
        return hs_fail(err, HS_INVALID, "the path is too long");
    if (options->observer.will_read)
        options->observer.will_read(options->observer.context, out->manifest_path);
    return hs_file_open(out->manifest_path, &out->file, err) == HS_OK ? HS_OK
                                                                      : hs_error_prefix(err, "Manifest.json");
}

static bool is_package(const char *path)
{
    struct stat about;

    return is_named(path, ".mlpackage") && stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

hs_status hs_model_file_open(const char *path, const hs_model_options *options, hs_model_file *out,
                             hs_error *err)
{
    *out = (hs_model_file){.method = options->method,
                           .keeps_state = options->keeps_state,
                           .has_named_delegate = options->device_count > 0 && !options->only_where_faster};
    if (is_named(path, ".mlmodelc"))
        return hs_fail(err, HS_UNSUPPORTED,
                       HS_COREML_COMPILED ": serve the .mlpackage that it was compiled from");
    HS_TRY(is_package(path) ? open_package(path, options, out, err) : hs_file_open(path, &out->file, err));
    out->file.observer = options->observer;
    out->file.cancel = options->cancel;

    const hs_status status = out->kind == HS_MODEL_COREML ? HS_OK : check_format(out, err);

    if (status != HS_OK)
        hs_file_close(&out->file);
    return status;
}

hs_status hs_import(const hs_model_file *source, hs_zone *names, hs_store *store, hs_imported *out,
                    hs_error *err)
{
    if (source->kind == HS_MODEL_PROGRAM)
        return hs_import_pte(&source->file, source->method, source->keeps_state, names, store, out, err);
    if (source->kind == HS_MODEL_COREML)
        return hs_import_coreml(&source->file, source->method, source->keeps_state, names, store, out, err);
    if (source->kind != HS_MODEL_ONNX)
        return hs_import_huggingface(&(hs_hf_source){.file = &source->file,
                                                     .is_index = source->kind == HS_MODEL_SAFETENSORS_INDEX,
                                                     .method = source->method,
                                                     .has_named_delegate = source->has_named_delegate},
                                     names, store, out, err);
    if (source->method)
        return hs_fail(err, HS_INVALID,
                       "a method is named, but only ExecuTorch programs, Core ML packages and safetensors "
                       "models have methods");

    const hs_status status = hs_import_onnx(&source->file, names, store, out, err);

    if (status != HS_INVALID || out->platform)
        return status;
    if (source->format)
        return refuse_format(source->format, err);
    /* It is a protocol buffer too, and only its name tells it from a damaged model. */
    if (is_named(source->file.path, ".pb"))
        hs_error_append(err, ". If it is a TensorFlow graph, convert it with tf2onnx");
    return status;
}
