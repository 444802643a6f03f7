#include "engine/import/pte/coreml/package.h"

#include <inttypes.h>
#include <string.h>

#include "engine/import/buffers.h"
#include "engine/import/pte/coreml/features.h"
#include "engine/import/pte/coreml/operation.h"
#include "engine/import/pte/coreml/schema.h"

/* An image has no type of its own, and so takes the program's. */
static hs_status start_port(hs_mil_scope *scope, hs_pb feature, const hs_mil_variable *variable,
                            hs_port *ports, int index, hs_error *err)
{
    const hs_dtype declared = hs_coreml_feature_dtype(feature);
    hs_port *port = &ports[index];

    if (!variable->type.dtype || variable->type.is_state)
        return hs_fail(err, HS_UNSUPPORTED, "\"%.*s\" is not a tensor of numbers",
                       HS_PB_TEXT(variable->name));
    *port = (hs_port){.name = hs_zone_copy(scope->names, variable->name.data, variable->name.size),
                      .dtype = declared ? declared : variable->type.dtype,
                      .shape = variable->type.shape};
    if (!port->name)
        return hs_out_of_memory(err);
    for (int i = 0; i < index; i++)
        if (strcmp(ports[i].name, port->name) == 0)
            return hs_fail(err, HS_INVALID, "two inputs or two outputs are named \"%.200s\"", port->name);
    return HS_OK;
}

/* NULL after a failure. */
static hs_port *make_ports(hs_mil_scope *scope, unsigned field)
{
    const size_t most = 4096, count = hs_pb_count(scope->model->signature, field);
    hs_port *ports = count <= most ? hs_zone_new(scope->names, hs_port, count) : NULL;

    if (count > most)
        hs_builder_fail(scope->b, HS_UNSUPPORTED, "it has more than %zu inputs or outputs", most);
    else if (!ports)
        hs_builder_out_of_memory(scope->b);
    return scope->b->failed ? NULL : ports;
}

/* Inputs */

static void bound_if_closed(hs_port *port)
{
    port->bounds = port->shape;
    for (int axis = 0; axis < port->shape.rank; axis++)
        if (port->shape.dims[axis] == HS_UNKNOWN && port->ranges[axis].most > 0)
            port->bounds.dims[axis] = port->ranges[axis].most;
    port->is_bounded = hs_shape_is_known(&port->bounds) && !hs_shape_is_known(&port->shape);
}

static hs_status add_inputs(hs_mil_scope *scope, hs_imported *out, hs_error *err)
{
    const hs_coreml_model *model = scope->model;
    hs_builder *b = scope->b;
    hs_pb rest = model->signature;
    int count = 0;

    if (!(out->inputs = make_ports(scope, model->inputs_field)))
        return err->status;

    hs_coreml_rows *rows =
        hs_zone_new(model->folder.zone, hs_coreml_rows, hs_pb_count(rest, model->inputs_field));

    if (!rows)
        return hs_out_of_memory(err);
    for (hs_pb feature; hs_pb_next_bytes(&rest, model->inputs_field, &feature); count++) {
        hs_mil_variable *input = hs_mil_find(scope, hs_pb_bytes(feature, COREML_FEATURE_NAME));
        hs_port *port = &out->inputs[count];

        if (!input)
            return err->status;
        HS_TRY(start_port(scope, feature, input, out->inputs, count, err));
        if (hs_coreml_read_feature(feature, &input->type.shape, model->folder.zone, port, &rows[count],
                                   err) != HS_OK)
            return hs_error_prefix(err, "input \"%.200s\"", port->name);
        bound_if_closed(port);

        hs_shape open = port->shape;

        for (int axis = 0; axis < open.rank; axis++)
            open.dims[axis] = HS_UNKNOWN;
        input->value = hs_emit_cast(b, hs_builder_input(b, count, port->dtype, &open),
                                    hs_mil_computed_dtype(input->type.dtype));
    }
    return b->failed ? err->status : hs_coreml_list_rows(rows, count, scope->names, out, err);
}

/* Outputs */

static const char *read_label(hs_pb item, hs_zone *names)
{
    const hs_pb text = hs_mil_string(item);
    hs_pb_numbers numbers = {.message = hs_pb_bytes(hs_mil_immediate(item), MIL_DATA_LONG_INTS),
                             .number = COREML_CONTENT,
                             .wire = HS_PB_VARINT};
    uint64_t number;

    if (!numbers.message.data)
        numbers.message = hs_pb_bytes(hs_mil_immediate(item), MIL_DATA_INTS);
    return hs_pb_next_number(&numbers, &number) ? hs_zone_printf(names, "%" PRId64, (int64_t)number)
                                                : hs_zone_copy(names, text.data, text.size);
}

static hs_status read_labels(hs_pb classes, hs_zone *names, hs_port *port, hs_error *err)
{
    hs_pb list = hs_pb_bytes(hs_pb_bytes(classes, MIL_VALUE_IMMEDIATE), MIL_IMMEDIATE_LIST);
    const char **labels = hs_zone_new(names, const char *, hs_pb_count(list, COREML_CONTENT));

    if (!labels)
        return hs_out_of_memory(err);
    port->labels = labels;
    for (hs_pb item; hs_pb_next_bytes(&list, COREML_CONTENT, &item);)
        if (!(labels[port->label_count++] = read_label(item, names)))
            return hs_out_of_memory(err);
    return HS_OK;
}

static hs_status add_outputs(hs_mil_scope *scope, hs_imported *out, hs_error *err)
{
    const hs_coreml_model *model = scope->model;
    hs_builder *b = scope->b;
    hs_pb rest = model->signature;
    int count = 0;

    if (!(out->outputs = make_ports(scope, model->outputs_field)))
        return err->status;
    for (hs_pb feature; hs_pb_next_bytes(&rest, model->outputs_field, &feature);) {
        hs_mil_variable *output = hs_mil_find(scope, hs_pb_bytes(feature, COREML_FEATURE_NAME));
        hs_port *port = &out->outputs[count];

        if (!output)
            return err->status;
        if (output->classes.data && !output->value) /* a classifier's best class */
            continue;
        HS_TRY(start_port(scope, feature, output, out->outputs, count, err));
        if (output->classes.data)
            HS_TRY(read_labels(output->classes, scope->names, port, err));
        hs_builder_output(b, count++, hs_emit_cast(b, hs_mil_load(scope, output), port->dtype));
    }
    if (count == 0)
        hs_builder_fail(b, HS_UNSUPPORTED, "it returns no tensor");
    return b->failed ? err->status : HS_OK;
}

/* The whole model */

typedef struct package {
    hs_imported *out;
    hs_mutable_buffers *buffers; /* NULL if each call starts from zeros */
} package;

static hs_value *start_state(hs_mil_scope *scope, const hs_mil_variable *state)
{
    const package *own = scope->context;
    const hs_buffer_start start = {.dtype = hs_mil_computed_dtype(state->type.dtype),
                                   .shape = &state->type.shape,
                                   .holder = &state->value};

    own->out->has_state = true;
    hs_builder_check(scope->root,
                     hs_add_note(own->out, scope->names, HS_COREML_BLANK_STATE, scope->root->err));
    return own->buffers && hs_shape_is_known(start.shape)
               ? hs_buffers_add(own->buffers, scope->root, start)
               : hs_emit_zeros(scope->root, start.dtype, start.shape);
}

static hs_status read_metadata(const hs_coreml_model *model, hs_zone *names, hs_imported *out, hs_error *err)
{
    static const char *const keys[] = {[1] = "description", "version", "author", "license"};
    hs_pb metadata = hs_pb_bytes(model->description, COREML_DESCRIPTION_METADATA);

    for (hs_pb_field field; hs_pb_next(&metadata, &field);) {
        const bool is_entry = field.number == COREML_METADATA_USER_DEFINED;

        if (!is_entry && field.number >= HS_COUNT_OF(keys))
            continue;

        const hs_pb key =
            is_entry ? hs_pb_bytes(field.bytes, COREML_KEY) : hs_coreml_text(keys[field.number]);
        const hs_pb value = is_entry ? hs_pb_bytes(field.bytes, COREML_VALUE) : field.bytes;

        HS_TRY(hs_add_property(out, names, key.data, key.size, value.data, value.size, err));
    }
    return HS_OK;
}

static hs_status lift(hs_coreml_model *model, bool keeps_state, hs_zone *names, hs_store *store,
                      hs_imported *out, hs_error *err)
{
    const size_t fold_budget = 64 << 20;
    hs_mutable_buffers buffers = {model->folder.zone};
    hs_builder b;
    hs_mil_scope scope = {.model = model,
                          .root = &b,
                          .names = names,
                          .subgraphs = &out->subgraphs,
                          .start_state = start_state,
                          .context = &(package){out, keeps_state ? &buffers : NULL}};

    hs_builder_start(&b, store, 0, 0, fold_budget, err);
    hs_mil_open(&scope);
    hs_builder_check(&b, add_inputs(&scope, out, err));
    hs_mil_lift(&scope);
    hs_builder_check(&b, add_outputs(&scope, out, err));
    hs_buffers_finish(&buffers, &b, out);
    return hs_builder_finish(&b, &out->graph);
}

static hs_status read_package(hs_coreml_model *model, const char *function, bool keeps_state, hs_zone *names,
                              hs_store *store, hs_imported *out, hs_error *err)
{
    hs_pte_survey survey = {0};

    HS_TRY(hs_coreml_model_read(model, function, err));
    hs_mil_survey(&survey, model);
    HS_TRY(hs_pte_survey_verdict(&survey, err));
    HS_TRY(lift(model, keeps_state, names, store, out, err));
    out->platform = "coreml_mlpackage";
    out->has_exact_outputs = true;
    out->method = hs_zone_copy(names, model->name.data, model->name.size);
    return out->method ? read_metadata(model, names, out, err) : hs_out_of_memory(err);
}

hs_status hs_import_coreml(const hs_file *manifest, const char *function, bool keeps_state, hs_zone *names,
                           hs_store *store, hs_imported *out, hs_error *err)
{
    hs_zone zone = {0};
    hs_coreml_model model = {.folder = hs_coreml_folder_on_disk(manifest, &zone)};
    hs_status status = read_package(&model, function, keeps_state, names, store, out, err);

    if (hs_coreml_model_check(&model, err) != HS_OK)
        status = HS_INVALID;
    hs_coreml_folder_close(&model.folder);
    hs_zone_free(&zone);
    return status;
}
