#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "api/huggingface/codec.h"
#include "api/image/photos.h"
#include "api/oip/codec.h"
#include "daemon/commands/report.h"
#include "daemon/commands/run_text.h"
#include "daemon/model/execute.h"
#include "daemon/model/state.h"
#include "daemon/pipelines/pipeline.h"
#include "daemon/repository/npy.h"

enum {
    MAX_SHOWN = 1000, /* elements of one output, without --json */
};

static hs_status check_all_given(const hs_workbench *bench, hs_error *err)
{
    for (int i = 0; i < bench->signature->input_count; i++) {
        const hs_served_port *port = &bench->signature->inputs[i];

        if (!bench->tensors.inputs.tensors[i].data && !port->has_default)
            return hs_fail(err, HS_INVALID, "input \"%s\" is missing; add --input %s=FILE.npy, holding %s %s",
                           port->name, port->name,
                           port->is_text ? "strings of shape" : hs_dtype_name(port->dtype),
                           hs_shape_text(&port->shape).text);
    }
    return HS_OK;
}

/* A name from the model must not lead out of the folder, so "/" and control codes are written as in a URL. */
static hs_path output_file(const char *folder, const char *name)
{
    hs_path path = hs_path_of("%s/", folder);

    for (; *name && path.text[0]; name++)
        path = *name == '/' || *name == '%' || iscntrl((unsigned char)*name)
                   ? hs_path_of("%s%%%02X", path.text, *name)
                   : hs_path_of("%s%c", path.text, *name);
    return path.text[0] ? hs_path_of("%s.npy", path.text) : path;
}

static hs_status save_outputs(const hs_result *result, const char *folder, hs_error *err)
{
    if (mkdir(folder, 0777) != 0 && errno != EEXIST)
        return hs_fail(err, HS_IO, "%s: %m", folder);
    for (int i = 0; i < result->model->signature->output_count; i++) {
        const hs_served_port *port = &result->model->signature->outputs[i];
        hs_path file = output_file(folder, port->name);

        if (hs_npy_write(file.text, &result->outputs[i], port->is_text ? &result->request->strings : NULL,
                         err) != HS_OK)
            return hs_error_prefix(err, "%s", file.text);
    }
    return HS_OK;
}

static void print_strings(const hs_tensor *tensor, const hs_strings *table)
{
    for (size_t i = 0; i < hs_shape_count(&tensor->shape); i++) {
        printf("%s\"", i > 0 ? "," : "");
        hs_print_text(hs_strings_at(table, hs_load_int(tensor->dtype, tensor->data, i)).bytes, 0);
        putchar('"');
    }
}

static hs_status print_text(const hs_result *result, hs_error *err)
{
    for (int i = 0; i < result->model->signature->output_count; i++) {
        const hs_served_port *port = &result->model->signature->outputs[i];
        hs_tensor shown = result->outputs[i];
        size_t count = hs_shape_count(&shown.shape);
        hs_buffer text = {0};

        hs_print_text(port->name, 0);
        printf(" %s %s\n", hs_datatype_of(port), hs_shape_text(&shown.shape).text);
        shown.shape = (hs_shape){1, {(int64_t)HS_MIN(count, MAX_SHOWN)}};
        if (port->is_text) {
            putchar('[');
            print_strings(&shown, &result->request->strings);
            hs_buffer_append_text(&text, "]");
        } else {
            hs_write_elements(&text, &shown, false);
        }
        if (count > MAX_SHOWN)
            hs_buffer_printf(&text, "\n...and %zu more; --json or --save gives them all", count - MAX_SHOWN);
        HS_TRY(hs_print_buffer(&text, err));
    }
    return HS_OK;
}

static hs_status print_json(const hs_codec *codec, const hs_result *result, hs_error *err)
{
    hs_message answer;

    HS_TRY(codec->encode(result, &answer, err));
    return hs_print_buffer(&answer.body, err);
}

/* It takes the server's own steps, but for decoding. */
static hs_status answer(hs_workbench *bench, hs_request *request, hs_inference *inference, hs_error *err)
{
    const hs_invocation *invocation = bench->invocation;
    const hs_pipeline *pipeline = hs_pipeline_of(request);
    const hs_pipeline_step step = {&bench->loaded, invocation->config, request, inference, NULL};
    const hs_runner runner = hs_workbench_runner(bench);
    hs_result result = {
        .model = &bench->loaded.served, .request = request, .strict_json = invocation->config->strict_json};

    HS_TRY(pipeline->prepare(&step, err));
    if (hs_match_and_execute(&bench->loaded, inference, &runner, err) != HS_OK)
        return hs_workbench_explain(bench, err);
    HS_TRY(pipeline->finish(&step, &result, err));
    if (request->image.count > 0)
        return print_json(&hs_huggingface_codec, &result, err);
    if (invocation->arguments->save)
        HS_TRY(save_outputs(&result, invocation->arguments->save, err));
    return invocation->arguments->json ? print_json(&hs_oip_codec, &result, err) : print_text(&result, err);
}

static hs_status infer_photo(hs_workbench *bench, hs_error *err)
{
    const hs_arguments *arguments = bench->invocation->arguments;
    hs_buffer file = {0};
    hs_request request = {0};
    hs_inference inference = {0};

    if (arguments->binding_count > 0 || arguments->text_count > 0 || arguments->save)
        return hs_fail(err, HS_INVALID, "--image does not go with --input, --text or --save");
    HS_TRY(hs_photos_begin(&request.image, &bench->loaded.metadata, 1, 0, err));

    hs_status status =
        hs_read_whole_file(arguments->image, bench->invocation->config->max_body_bytes, &file, err);

    request.image.photos->file = (hs_string){file.data, file.length};
    if (status == HS_OK)
        status = answer(bench, &request, &inference, err);
    hs_inference_free(&inference);
    hs_request_free(&request);
    hs_buffer_free(&file);
    return status == HS_OK ? HS_OK : hs_error_prefix(err, "%s", arguments->image);
}

static hs_status infer(hs_workbench *bench, hs_error *err)
{
    HS_TRY(check_all_given(bench, err));

    hs_request request = {.inputs = bench->tensors.inputs, .strings.base = bench->signature->strings};
    hs_sequence_state sequence = {.mark = {.number = 1, .starts = true, .ends = true}};
    hs_inference inference = {.sequence = hs_has_sequences(&bench->loaded) ? &sequence : NULL};

    bench->tensors.inputs = (hs_tensor_list){0};

    const hs_status status = answer(bench, &request, &inference, err);

    hs_inference_free(&inference);
    hs_request_free(&request);
    hs_sequence_state_free(&sequence);
    return status;
}

static hs_status run(const hs_invocation *invocation, hs_error *err)
{
    return hs_with_workbench(invocation,
                             invocation->arguments->image            ? infer_photo
                             : invocation->arguments->text_count > 0 ? hs_run_texts
                                                                     : infer,
                             err);
}

const hs_command hs_command_run = {
    .name = "run",
    .summary = "run one inference, with no server",
    .usage.takes_one_model = true,
    .usage.takes = {[HS_OPTION_INPUT] = true,
                    [HS_OPTION_TEXT] = true,
                    [HS_OPTION_IMAGE] = true,
                    [HS_OPTION_SAVE] = true,
                    [HS_OPTION_JSON] = true},
    .usage.description =
        "Runs the model once and prints its outputs; with --json, as the server would answer.\n"
        "Every input needs an --input, unless it is optional. \"hotshape inspect MODEL\" shows\n"
        "their names and types. A text model also takes --text, and an image model --image. They then\n"
        "answer as POST /models/NAME does. A reranker's first text is the query.\n",
    .usage.examples =
        "  python -c 'import numpy; numpy.save(\"x.npy\", numpy.ones((1, 3, 224, 224), \"float32\"))'\n"
        "  hotshape run resnet18.onnx --input image=x.npy --save outputs\n"
        "  hotshape run all-MiniLM-L6-v2 --text 'a sentence'\n"
        "  hotshape run vit-base-patch16-224 --image photo.jpg\n",
    .run = run,
};
