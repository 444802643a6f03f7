#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "api/response.h"
#include "daemon/commands/report.h"
#include "daemon/commands/workbench.h"
#include "daemon/models/defaults.h"
#include "daemon/models/npy.h"
#include "daemon/models/premises.h"
#include "daemon/models/state.h"

enum {
    MAX_SHOWN = 1000, /* elements of one output, without --json */
};

static hs_status check_all_given(const hs_workbench *bench, hs_error *err)
{
    for (int i = 0; i < bench->signature->input_count; i++) {
        const hs_served_port *port = &bench->signature->inputs[i];

        if (!bench->trial.inputs.tensors[i].data && !port->has_default)
            return hs_fail(err, HS_INVALID, "input \"%s\" is missing; add --input %s=FILE.npy, holding %s %s",
                           port->name, port->name, hs_dtype_name(port->dtype),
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

static hs_status save_outputs(const hs_workbench *bench, const char *folder, hs_error *err)
{
    if (mkdir(folder, 0777) != 0 && errno != EEXIST)
        return hs_fail(err, HS_IO, "%s: %m", folder);
    for (int i = 0; i < bench->signature->output_count; i++) {
        hs_path file = output_file(folder, bench->signature->outputs[i].name);

        if (hs_npy_write(file.text, &bench->trial.outputs.tensors[i], err) != HS_OK)
            return hs_error_prefix(err, "%s", file.text);
    }
    return HS_OK;
}

static hs_status print_text(const hs_workbench *bench, hs_error *err)
{
    for (int i = 0; i < bench->signature->output_count; i++) {
        hs_tensor shown = bench->trial.outputs.tensors[i];
        size_t count = hs_shape_count(&shown.shape);
        hs_buffer text = {0};

        hs_buffer_printf(&text, " %s %s\n", hs_dtype_name(shown.dtype), hs_shape_text(&shown.shape).text);
        shown.shape = (hs_shape){1, {(int64_t)HS_MIN(count, MAX_SHOWN)}};
        hs_write_elements(&text, &shown, false);
        if (count > MAX_SHOWN)
            hs_buffer_printf(&text, "\n...and %zu more; --json or --save gives them all", count - MAX_SHOWN);
        hs_print_text(bench->signature->outputs[i].name, 0);
        HS_TRY(hs_print_buffer(&text, err));
    }
    return HS_OK;
}

static hs_status print_json(const hs_workbench *bench, hs_error *err)
{
    const hs_response response = {
        .model = &bench->served.face,
        .request = &(hs_request){0},
        .variant = hs_variant_describe(bench->chosen.variant)->name,
        .outputs = bench->trial.outputs.tensors,
        .strict_json = bench->invocation->config->strict_json,
    };
    hs_buffer text = hs_response_encode(&response).body;

    return hs_print_buffer(&text, err);
}

/* As the server would: with defaults, and padded if need be. */
static hs_status match_and_run(hs_workbench *bench, hs_error *err)
{
    hs_served *served = &bench->served;
    hs_tensor_list *inputs = &bench->trial.inputs;

    HS_TRY(hs_defaults_shape(&served->defaults, bench->signature, inputs, err));
    HS_TRY(hs_defaults_fill(&served->defaults, inputs, err));

    const hs_runner runner = hs_workbench_runner(bench);
    hs_part part = {.inputs = inputs, .match = &bench->chosen};
    hs_shape *shapes = hs_shapes_of(inputs->tensors, inputs->count);
    hs_status status = shapes ? hs_match_request(&served->fitting, shapes, true, &bench->chosen, err)
                              : hs_out_of_memory(err);

    if (status == HS_OK)
        status = hs_run_parts(&served->fitting, bench->chosen.variant, &(hs_part *){&part}, 1, &runner, err);
    if (hs_needs_exact_run(&served->fitting, &part, status)) {
        hs_match_free(&bench->chosen);
        status = hs_match_exactly(&served->fitting, shapes, true, &bench->chosen, err);
        if (status == HS_OK)
            status =
                hs_run_parts(&served->fitting, bench->chosen.variant, &(hs_part *){&part}, 1, &runner, err);
    }
    hs_tensor_list_free(&bench->trial.outputs);
    bench->trial.outputs = part.outputs;
    free(shapes);
    return status;
}

static hs_status infer(hs_workbench *bench, hs_error *err)
{
    const char *folder = bench->invocation->arguments->save;

    HS_TRY(hs_check_state(&bench->served, err));
    HS_TRY(check_all_given(bench, err));
    if (match_and_run(bench, err) != HS_OK)
        return hs_workbench_explain(bench, err);
    if (folder)
        HS_TRY(save_outputs(bench, folder, err));
    return bench->invocation->arguments->json ? print_json(bench, err) : print_text(bench, err);
}

static hs_status run(const hs_invocation *invocation, hs_error *err)
{
    return hs_with_workbench(invocation, infer, err);
}

const hs_command hs_command_run = {
    .name = "run",
    .summary = "run one inference, with no server",
    .usage.takes_one_model = true,
    .usage.takes = {[HS_OPTION_INPUT] = true, [HS_OPTION_SAVE] = true, [HS_OPTION_JSON] = true},
    .usage.description =
        "Runs the model once and prints its outputs; with --json, as the server would answer.\n"
        "Every input needs an --input, unless it is optional. \"hotshape inspect MODEL\" shows\n"
        "their names and types.\n",
    .usage.examples =
        "  python -c 'import numpy; numpy.save(\"x.npy\", numpy.ones((1, 3, 224, 224), \"float32\"))'\n"
        "  hotshape run resnet18.onnx --input image=x.npy --save outputs\n",
    .run = run,
};
