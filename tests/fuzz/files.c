/* files.c - what an operator puts on disk. A model that loads is also described, compiled, run and answered.
 */
#include <math.h>
#include <stdlib.h>

#include "api/constant_inputs.h"
#include "api/oip/codec.h"
#include "api/oip/description.h"
#include "api/oip/metadata.h"
#include "api/triton/schema.h"
#include "api/v1/codec.h"
#include "api/v1/metadata.h"
#include "daemon/model/synthetic_inputs.h"
#include "daemon/repository/npy.h"
#include "engine/import/pte/tree.h"
#include "hotshape/protobuf.h"
#include "tests/fuzz/fuzz.h"

/* Made from the input, so that a finding repeats. */
static unsigned short dice[3];

static int64_t roll(int64_t sides)
{
    return nrand48(dice) % sides;
}

static void choose_shapes(const hs_served_signature *signature, hs_tensor_list *inputs)
{
    const int64_t usual = roll(8) == 0 ? roll(20) : 2;

    for (int i = 0; i < signature->input_count; i++) {
        const hs_served_port *port = &signature->inputs[i];
        hs_shape *shape = &inputs->tensors[i].shape;

        inputs->tensors[i] =
            (hs_tensor){.dtype = port->dtype, .shape = port->is_bounded ? port->bounds : port->shape};
        if (shape->rank == HS_UNKNOWN)
            *shape = (hs_shape){(int)roll(4), {usual, usual, usual}};
        for (int axis = 0; axis < shape->rank; axis++)
            if (shape->dims[axis] == HS_UNKNOWN || (port->is_bounded && roll(16) == 0))
                shape->dims[axis] = usual;
    }
}

/* Mostly small numbers, which pass for indices and sizes. */
static void fill(const hs_tensor *tensor)
{
    const double wild[] = {-1, -2, 0.5, 255, 1e-30, 2147483647, -2147483648.0, 4294967296, 1e30, -1e30, NAN};
    const size_t count = hs_shape_count(&tensor->shape);
    const int64_t most = roll(4);

    memset(tensor->data, 0, hs_tensor_bytes(tensor));
    for (size_t i = 0; i < HS_MIN(count, 256); i++)
        hs_store_real(tensor->dtype, tensor->data, i, (double)(most ? roll(most + 1) : 1));
    while (count > 0 && roll(4) == 0)
        hs_store_real(tensor->dtype, tensor->data, (size_t)roll((int64_t)count),
                      wild[roll(HS_COUNT_OF(wild))]);
}

static void check_encoding(const hs_codec *codec, const hs_result *result)
{
    hs_reply reply = {.status = HS_HTTP_OK};
    hs_error err;

    hs_check_reply(codec->encode(result, &reply.message, &err) == HS_OK ? reply : hs_reply_error(&err));
}

static void answer(const hs_loaded_model *loaded, const hs_tensor_list *outputs)
{
    const hs_request request = {.in_rows = roll(2)};
    const hs_result result = {.model = &loaded->metadata,
                              .request = &request,
                              .variant = "",
                              .outputs = outputs->tensors,
                              .strict_json = true};

    if (hs_tensor_list_bytes(outputs) > 1 << 12)
        return;
    check_encoding(&hs_oip_codec, &result);
    check_encoding(&hs_v1_codec, &result);
}

static hs_status make_inputs(const hs_served_signature *signature, hs_tensor_list *inputs, hs_error *err)
{
    for (int i = 0; i < signature->input_count; i++) {
        if (signature->inputs[i].constant)
            continue;
        HS_TRY(hs_tensor_list_allocate(inputs, i, err));
        fill(&inputs->tensors[i]);
    }
    return hs_constant_inputs_settle(inputs, signature, err);
}

static bool run(hs_variant *variant, const hs_tensor_list *inputs, hs_tensor_list *outputs, int stale_byte)
{
    hs_runner runner = hs_fuzz_loader()->runner;
    hs_error err;

    HS_DEMAND(hs_workspace_create(&runner.workspace, &err) == HS_OK);
    runner.seed = 1;
    hs_stale_byte = stale_byte;

    const hs_status status = hs_runner_run(&runner, variant, inputs, outputs, &err);

    hs_stale_byte = -1;
    hs_workspace_free(runner.workspace);
    return hs_accepted(status, &err);
}

/* What was in memory before a run must make no difference to it. */
static void check_repeats(hs_variant *variant, const hs_run_tensors *first)
{
    hs_tensor_list again;
    hs_error err;

    HS_DEMAND(hs_tensor_list_init(&again, first->outputs.count, &err) == HS_OK);
    if (run(variant, &first->inputs, &again, 0x41)) {
        for (int i = 0; i < again.count; i++) {
            const hs_tensor *a = &first->outputs.tensors[i], *b = &again.tensors[i];

            HS_DEMAND(hs_shape_equal(&a->shape, &b->shape) && !memcmp(a->data, b->data, hs_tensor_bytes(a)));
        }
    }
    hs_tensor_list_free(&again);
}

static void use(hs_loaded_model *loaded)
{
    hs_variant *variant = NULL;
    hs_run_tensors tensors;
    hs_error err;

    hs_check_reply(hs_reply_json(HS_HTTP_OK, hs_oip_model_config(&loaded->metadata)));
    hs_check_reply(hs_reply_json(HS_HTTP_OK, hs_v1_model_signature(&loaded->metadata)));
    json_decref(hs_json_model(&loaded->metadata, 0, json_array()));
    HS_DEMAND(hs_run_tensors_init(&tensors, loaded->model, &err) == HS_OK);
    choose_shapes(loaded->metadata.signature, &tensors.inputs);

    hs_shape *shapes = hs_shapes_of(tensors.inputs.tensors, tensors.inputs.count);

    if (hs_accepted(hs_compiler_get(&loaded->compiler, shapes, true, NULL, &variant, &err), &err) &&
        hs_accepted(make_inputs(loaded->metadata.signature, &tensors.inputs, &err), &err) &&
        run(variant, &tensors.inputs, &tensors.outputs, 0)) {
        check_repeats(variant, &tensors);
        answer(loaded, &tensors.outputs);
    }
    free(shapes);
    hs_variant_release(variant);
    hs_run_tensors_free(&tensors);
}

static void try_model(const char *path, const char *file, hs_bytes content)
{
    hs_source source;
    hs_loaded_model loaded;

    memset(dice, 0, sizeof dice);
    for (size_t i = 0; i < content.size; i++)
        dice[i % 3] = (unsigned short)(dice[i % 3] * 31 + content.data[i]);
    hs_fuzz_write(file, content);
    if (hs_fuzz_load(path, &source, &loaded))
        use(&loaded);
    hs_loaded_model_free(&loaded);
}

void hs_fuzz_onnx(hs_bytes input)
{
    try_model("onnx", "onnx/model.onnx", input);
}

void hs_fuzz_pte(hs_bytes input)
{
    hs_program_trailer trailer;
    char settings[100];

    if (input.size < sizeof trailer)
        return;
    memcpy(&trailer, input.data + input.size - sizeof trailer, sizeof trailer);
    snprintf(settings, sizeof settings, "{\"method\": \"%.*s\"}", (int)sizeof trailer.method, trailer.method);
    hs_fuzz_write("pte/model.json", (hs_bytes){.data = settings, .size = strlen(settings)});
    try_model("pte", "pte/model.pte", input);
}

void hs_fuzz_ptd(hs_bytes input)
{
    try_model("ptd", "ptd/weights.ptd", input);
}

/* A protocol buffer, whose fields from 1 are the files of a model's folder. */
void hs_fuzz_coreml(hs_bytes input)
{
    static const char *const files[] = {
        "coreml/model.mlpackage/Manifest.json", "coreml/model.mlpackage/Data/com.apple.CoreML/model.mlmodel",
        "coreml/model.mlpackage/Data/com.apple.CoreML/weights/weight.bin", "coreml/model.json"};
    const hs_pb message = {(const uint8_t *)input.data, input.size, &(hs_pb_document){0}};
    hs_bytes contents[HS_COUNT_OF(files)];

    for (size_t i = 0; i < HS_COUNT_OF(files); i++) {
        const hs_pb field = hs_pb_bytes(message, i + 1);

        contents[i] = (hs_bytes){.data = field.data ? (const char *)field.data : "", .size = field.size};
        if (i != 1)
            hs_fuzz_write(files[i], contents[i]);
    }
    try_model("coreml", files[1], contents[1]);
}

/* The first byte picks a method, and which file of a whole folder is replaced. */
void hs_fuzz_huggingface(hs_bytes input)
{
    static const char *const files[] = {"config.json", "model.safetensors", "model.safetensors.index.json"};
    static const char *const methods[] = {"forward", "masked_lm", "packed", "packed_first"};
    const size_t choice = hs_take_byte(&input), file = choice % HS_COUNT_OF(files);
    const hs_path folder = hs_path_of("huggingface/%zu", file);
    char settings[100];

    snprintf(settings, sizeof settings, "{\"file\": \"%s\", \"method\": \"%s\"}", files[HS_MAX(file, 1)],
             methods[choice / HS_COUNT_OF(files) % HS_COUNT_OF(methods)]);
    hs_fuzz_write(hs_path_of("%s/model.json", folder.text).text,
                  (hs_bytes){.data = settings, .size = strlen(settings)});
    try_model(folder.text, hs_path_of("%s/%s", folder.text, files[file]).text, input);
}

/* The first byte picks a model whose settings these are, or else the server. */
void hs_fuzz_settings(hs_bytes input)
{
    const int choice = hs_take_byte(&input) % (HS_SERVED_MODELS + 2);
    hs_config config;
    hs_error err;

    if (choice < HS_SERVED_MODELS) {
        try_model(hs_path_of("served/%d", choice).text, hs_path_of("served/%d/model.json", choice).text,
                  input);
        return;
    }
    hs_fuzz_write("hotshape.json", input);
    hs_config_init(&config);
    if (hs_accepted(hs_config_read_file(&config, "hotshape.json", &err), &err))
        hs_config_complete(&config, (hs_resources){.cpus = 4, .memory_bytes = 1 << 30});
    hs_config_free(&config);
}

/* The first byte picks the model. */
void hs_fuzz_triton_config(hs_bytes input)
{
    const hs_path folder = hs_path_of("served/%d", hs_take_byte(&input) % HS_SERVED_MODELS);
    hs_buffer wire = {0};
    json_t *config;
    hs_error err;

    if (!hs_accepted(hs_pb_parse_text(hs_triton_config_type, input.data, input.size, &config, &err), &err))
        return;
    hs_pb_write_json(&wire, hs_triton_config_type, config);
    HS_DEMAND(!wire.failed);
    hs_buffer_free(&wire);
    json_decref(config);
    try_model(folder.text, hs_path_of("%s/" HS_TRITON_CONFIG, folder.text).text, input);
}

void hs_fuzz_npy(hs_bytes input)
{
    hs_strings strings = {0};
    hs_tensor_list list;
    hs_error err;

    HS_DEMAND(hs_tensor_list_init(&list, 1, &err) == HS_OK);
    if (hs_accepted(hs_npy_parse(input.data, input.size, NULL, &list, 0, &err), &err))
        HS_DEMAND(hs_tensor_bytes(&list.tensors[0]) < input.size);
    if (hs_accepted(hs_npy_parse(input.data, input.size, &strings, &list, 0, &err), &err))
        HS_DEMAND(hs_strings_count(&strings) <= hs_shape_count(&list.tensors[0].shape));
    hs_strings_free(&strings);
    hs_tensor_list_free(&list);
}

void hs_fuzz_pytree(hs_bytes input)
{
    hs_zone names = {0};
    hs_tree tree;
    hs_error err;

    if (hs_accepted(
            hs_pte_read_tree((hs_fb_text){.data = input.data, .size = input.size}, &names, &tree, &err),
            &err))
        HS_DEMAND(hs_pte_count_leaves(&tree) <= input.size);
    hs_zone_free(&names);
}
