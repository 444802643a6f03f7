#include "engine/import/pte/coreml/model.h"

#include <string.h>

#include "engine/import/pte/coreml/package.h"
#include "engine/import/pte/coreml/schema.h"

enum {
    OLDEST_OPSET = 5,
    NEWEST_OPSET = 9,
};

hs_pb hs_coreml_text(const char *string)
{
    return (hs_pb){.data = (const uint8_t *)string, .size = strlen(string)};
}

hs_pb hs_coreml_map_value(hs_pb message, unsigned number, hs_pb key)
{
    for (hs_pb entry; hs_pb_next_bytes(&message, number, &entry);)
        if (hs_pb_equal(hs_pb_bytes(entry, COREML_KEY), key))
            return hs_pb_bytes(entry, COREML_VALUE);
    return (hs_pb){.document = message.document};
}

static hs_status read_specification(hs_coreml_model *model, const hs_pte_extent *extent, hs_error *err)
{
    hs_fb_buffer bytes;

    HS_TRY(hs_pte_read(extent, model->folder.zone, &bytes, err));
    model->specification = (hs_pb){.data = bytes.data, .size = bytes.size, .document = &model->document};
    model->description = hs_pb_bytes(model->specification, COREML_MODEL_DESCRIPTION);
    return hs_coreml_model_check(model, err);
}

hs_status hs_coreml_model_check(const hs_coreml_model *model, hs_error *err)
{
    if (!model->document.damage)
        return HS_OK;
    return hs_fail(err, HS_INVALID, "the Core ML specification is damaged or cut short at byte %td",
                   model->document.damage - model->specification.data);
}

/* A model has one field for its kind, numbered from 200. */
static hs_status refuse_kind(const hs_coreml_model *model, hs_error *err)
{
    hs_pb rest = model->specification;

    for (hs_pb_field field; hs_pb_next(&rest, &field);) {
        if (field.number >= 200 && field.number <= 202)
            return hs_fail(err, HS_UNSUPPORTED,
                           "it is a Core ML pipeline, and only a single ML Program can be served: save each "
                           "model in spec.pipeline.models that is one as a package of its own");
        if (field.number == 303 || field.number == 403 || field.number == 500)
            return hs_fail(
                err, HS_UNSUPPORTED,
                "it is a Core ML neural network, the older format of layers, and only an ML Program "
                "can be served: convert the original again with coremltools.convert(..., "
                "convert_to=\"mlprogram\"), and save it as an .mlpackage");
        if (field.number == COREML_MODEL_PROGRAM)
            return hs_fail(err, HS_INVALID,
                           "it is one file of a Core ML package: give the .mlpackage folder that holds it");
        if (field.number > 202)
            return hs_fail(
                err, HS_UNSUPPORTED,
                "it is a Core ML model of another kind than an ML Program, such as a tree ensemble "
                "or a regressor: export the original to ONNX");
    }
    return hs_fail(err, HS_INVALID, "it is not a Core ML model, or is damaged");
}

hs_status hs_coreml_refuse_file(const hs_file *file, hs_error *err)
{
    hs_zone zone = {0};
    hs_coreml_model model = {.folder.zone = &zone};

    if (read_specification(&model, &(hs_pte_extent){.file = file, .size = file->size}, err) == HS_OK)
        refuse_kind(&model, err);
    hs_zone_free(&zone);
    return err->status;
}

static hs_status find_specification(hs_coreml_model *model, hs_pte_extent *out, hs_error *err)
{
    hs_coreml_folder *folder = &model->folder;
    const char *manifest_path = hs_zone_printf(folder->zone, "%sManifest.json", folder->package);
    const hs_embedded_json *manifest;

    if (!manifest_path)
        return hs_out_of_memory(err);
    HS_TRY(hs_coreml_read_json(folder, manifest_path, &manifest, err));

    const hs_embedded_json *root = hs_embedded_json_member(manifest, "rootModelIdentifier");
    const hs_embedded_json *item =
        hs_embedded_json_member(hs_embedded_json_member(manifest, "itemInfoEntries"), root ? root->text : "");
    const hs_embedded_json *relative = hs_embedded_json_member(item, "path");

    if (!relative)
        return hs_fail(err, HS_INVALID, "%s names no root model", manifest_path);

    char *path = hs_zone_printf(folder->zone, "%sData/%s", folder->package, relative->text);

    if (!path)
        return hs_out_of_memory(err);
    HS_TRY(hs_coreml_find_file(folder, path, out, err));
    *strrchr(path, '/') = '\0';
    model->home = path;
    return HS_OK;
}

static hs_status refuse_function(const hs_coreml_model *model, hs_pb program, hs_error *err)
{
    const char *separator = "; the \"method\" setting may name";

    hs_error_set(err, HS_INVALID, "the Core ML model has no function \"%.*s\"", HS_PB_TEXT(model->name));
    for (hs_pb entry; hs_pb_next_bytes(&program, MIL_PROGRAM_FUNCTIONS, &entry); separator = ",") {
        const hs_pb name = hs_pb_bytes(entry, COREML_KEY);

        hs_error_append(err, "%s %.*s", separator, HS_PB_TEXT(name));
    }
    return HS_INVALID;
}

static hs_status find_block(hs_coreml_model *model, hs_error *err)
{
    const hs_pb opset = hs_pb_bytes(model->function, MIL_FUNCTION_OPSET);

    model->block = hs_coreml_map_value(model->function, MIL_FUNCTION_BLOCKS, opset);
    for (model->opset = OLDEST_OPSET; model->opset <= NEWEST_OPSET; model->opset++) {
        char name[sizeof "CoreML" + 11];

        snprintf(name, sizeof name, "CoreML%d", model->opset);
        if (hs_pb_is(opset, name))
            return model->block.data ? HS_OK : hs_fail(err, HS_INVALID, "the function has no body");
    }
    return hs_fail(err, HS_UNSUPPORTED, "its opset is \"%.*s\", and only CoreML%d to CoreML%d are supported",
                   HS_PB_TEXT(opset), OLDEST_OPSET, NEWEST_OPSET);
}

static void find_signature(hs_coreml_model *model)
{
    hs_pb rest = model->description;

    model->signature = model->description;
    model->inputs_field = COREML_DESCRIPTION_INPUT;
    model->outputs_field = COREML_DESCRIPTION_OUTPUT;
    for (hs_pb each; hs_pb_next_bytes(&rest, COREML_DESCRIPTION_FUNCTION, &each);) {
        if (!hs_pb_equal(hs_pb_bytes(each, COREML_SIGNATURE_NAME), model->name))
            continue;
        model->signature = each;
        model->inputs_field = COREML_SIGNATURE_INPUT;
        model->outputs_field = COREML_SIGNATURE_OUTPUT;
    }
}

hs_status hs_coreml_model_read(hs_coreml_model *model, const char *function, hs_error *err)
{
    hs_pte_extent extent;

    HS_TRY(find_specification(model, &extent, err));
    HS_TRY(read_specification(model, &extent, err));

    const hs_pb program = hs_pb_bytes(model->specification, COREML_MODEL_PROGRAM);
    const hs_pb usual = hs_pb_bytes(model->description, COREML_DESCRIPTION_DEFAULT_FUNCTION);

    if (!program.data)
        return refuse_kind(model, err);
    model->name = function ? hs_coreml_text(function) : usual.size > 0 ? usual : hs_coreml_text("main");
    model->function = hs_coreml_map_value(program, MIL_PROGRAM_FUNCTIONS, model->name);
    if (!model->function.data)
        return refuse_function(model, program, err);
    find_signature(model);
    return find_block(model, err);
}
