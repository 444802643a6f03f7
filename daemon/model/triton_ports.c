#include "daemon/model/triton_ports.h"

#include <inttypes.h>
#include <stdlib.h>

#include "api/base/names.h"
#include "daemon/system/log.h"

static const hs_shape unknown_shape = {.rank = HS_UNKNOWN};

/* Shapes. In a pattern, a dim of HS_UNKNOWN stands for any size. */

static bool matches(const hs_shape *shape, const hs_shape *pattern)
{
    for (int axis = 0; axis < pattern->rank && shape->rank == pattern->rank; axis++)
        if (pattern->dims[axis] != HS_UNKNOWN && shape->dims[axis] != HS_UNKNOWN &&
            pattern->dims[axis] != shape->dims[axis])
            return false;
    return shape->rank == pattern->rank;
}

/* The open dims of the two patterns stand for each other, in order. */
static hs_shape reshape(const hs_shape *shape, const hs_shape *from, hs_shape to)
{
    for (int axis = 0, source = 0; axis < to.rank; axis++) {
        if (to.dims[axis] != HS_UNKNOWN)
            continue;
        while (from->dims[source] != HS_UNKNOWN)
            source++;
        to.dims[axis] = shape->dims[source++];
    }
    return to;
}

/* Returns the product of the fixed dims, or -1 if that overflows. */
static int64_t count_fixed(const hs_shape *pattern, int *out_open)
{
    int64_t count = 1;

    *out_open = 0;
    for (int axis = 0; axis < pattern->rank; axis++)
        if (pattern->dims[axis] == HS_UNKNOWN)
            ++*out_open;
        else if (__builtin_mul_overflow(count, pattern->dims[axis], &count))
            return -1;
    return count;
}

static hs_status read_pattern(const json_t *dims, bool has_rows, hs_shape *out, hs_error *err)
{
    *out = (hs_shape){.rank = has_rows, .dims = {has_rows ? HS_UNKNOWN : 0}};
    for (size_t i = 0; i < json_array_size(dims); i++) {
        const json_int_t size = json_integer_value(json_array_get(dims, i));

        if (out->rank == HS_MAX_RANK || size < HS_UNKNOWN)
            return hs_fail(err, HS_INVALID, "a shape is up to %d sizes, each of them -1 or more",
                           HS_MAX_RANK);
        out->dims[out->rank++] = size;
    }
    return HS_OK;
}

/* Fitting a port to the model */

static hs_status fit_datatype(const json_t *entry, const hs_served_port *own, hs_error *err)
{
    const char *type = json_string_value(json_object_get(entry, "data_type")),
               *wanted = own->is_text ? "STRING" : hs_dtype_name(own->dtype);

    if (!json_object_get(entry, "data_type") || (type && strcmp(type + strlen("TYPE_"), wanted) == 0))
        return HS_OK;
    return hs_fail(err, HS_INVALID, "it is %s, but the model has TYPE_%s", type ? type : "of no known type",
                   wanted);
}

static hs_status fit_shapes(hs_triton_port *port, const hs_served_port *own, hs_error *err)
{
    const json_t *dims = json_object_get(port->entry, "dims"), *to = json_object_get(port->entry, "reshape");
    int open, inner_open;

    if (!dims)
        return HS_OK;
    HS_TRY(read_pattern(dims, port->has_rows, &port->outer, err));
    HS_TRY(read_pattern(to ? json_object_get(to, "shape") : dims, port->has_rows, &port->inner, err));

    const int64_t count = count_fixed(&port->outer, &open);

    if (count < 0 || count != count_fixed(&port->inner, &inner_open) || open != inner_open)
        return hs_fail(err, HS_INVALID, "%s cannot be reshaped to %s", hs_shape_text(&port->outer).text,
                       hs_shape_text(&port->inner).text);
    /* Triton has no scalars, and takes dims of 1 for one. */
    if (own->shape.rank == 0 && count == 1 && open == 0)
        port->inner = own->shape;
    port->is_reshaped = !hs_shape_equal(&port->outer, &port->inner);
    if (own->shape.rank == HS_UNKNOWN || matches(&own->shape, &port->inner))
        return HS_OK;
    return hs_fail(err, HS_INVALID, "its shape is %s%s, but the model has %s",
                   hs_shape_text(&port->inner).text,
                   port->has_rows ? ", with the first axis that max_batch_size adds" : "",
                   hs_shape_text(&own->shape).text);
}

/* The "inputs" and "outputs" settings may have renamed it. */
static hs_status find_port(hs_names own, const hs_port *in_file, const json_t *entry, int *out, hs_error *err)
{
    const char *name = json_string_value(json_object_get(entry, "name"));

    name = name ? name : "";
    if (!hs_names_have(own, name, out) && hs_names_have(HS_NAMES("", in_file, own.count), name, out))
        return HS_OK;
    return hs_names_find(own, name, out, err);
}

void hs_triton_ports_complain(hs_triton_ports *ports, const hs_error *misfit)
{
    ports->has_misfit = true;
    hs_log(HS_LOG_WARNING, "model \"%s\": a part of " HS_TRITON_CONFIG " does not fit, and is ignored: %s",
           ports->model_name, misfit->message);
}

/* Returns the port, or NULL if the entry names none. `all` is in the model's order. */
static hs_triton_port *fit_entry(hs_triton_ports *ports, hs_triton_port *all, hs_names own,
                                 const hs_port *in_file, json_t *entry)
{
    hs_error misfit;
    int index;

    if (find_port(own, in_file, entry, &index, &misfit) != HS_OK) {
        hs_triton_ports_complain(ports, &misfit);
        return NULL;
    }

    const hs_served_port *port = (const hs_served_port *)own.rows + index;
    hs_triton_port fitted = all[index];

    fitted.entry = entry;
    fitted.has_rows = ports->max_batch_size > 0;
    if (all[index].entry) {
        hs_error_set(&misfit, HS_INVALID, "it is listed twice");
    } else if (fit_datatype(entry, port, &misfit) == HS_OK && fit_shapes(&fitted, port, &misfit) == HS_OK) {
        all[index] = fitted;
        return &all[index];
    }
    hs_error_prefix(&misfit, "%s \"%s\"", own.kind, port->name);
    hs_triton_ports_complain(ports, &misfit);
    if (all[index].entry)
        return NULL;
    json_object_del(entry, "data_type");
    json_object_del(entry, "dims");
    json_object_del(entry, "reshape");
    all[index].entry = entry;
    return &all[index];
}

/* Leaves in `entries` only those that name a port, by the name that it is served under. */
static hs_status fit_entries(hs_triton_ports *ports, hs_triton_port *all, hs_names own,
                             const hs_port *in_file, json_t *entries, hs_error *err)
{
    const hs_served_port *served = own.rows;
    size_t kept = 0;

    for (size_t i = 0; i < own.count; i++)
        all[i] = (hs_triton_port){.index = (int)i,
                                  .outer = unknown_shape,
                                  .inner = unknown_shape,
                                  .has_rows = ports->max_batch_size > 0 && json_array_size(entries) == 0};
    for (size_t i = 0; i < json_array_size(entries); i++) {
        json_t *entry = json_array_get(entries, i);
        const hs_triton_port *port = fit_entry(ports, all, own, in_file, entry);

        if (!port)
            continue;
        if (json_object_set_new(entry, "name", hs_json_text(served[port->index].name)) != 0)
            return hs_out_of_memory(err);
        json_array_set(entries, kept++, entry);
    }
    while (json_array_size(entries) > kept)
        json_array_remove(entries, json_array_size(entries) - 1);
    return HS_OK;
}

/* Setting up */

/* A file that lists no inputs leaves it to the model to have a batch axis. */
static void read_max_batch_size(hs_triton_ports *ports, const hs_served_signature *own, const json_t *config)
{
    const json_int_t size = json_integer_value(json_object_get(config, "max_batch_size"));
    hs_error misfit;

    ports->max_batch_size = (size_t)HS_MAX(size, 0);
    for (int i = 0; size > 0 && !json_object_get(config, "input") && i < own->input_count; i++) {
        const hs_shape *shape = &own->inputs[i].shape;

        if (shape->rank == HS_UNKNOWN || (shape->rank > 0 && shape->dims[0] == HS_UNKNOWN))
            continue;
        hs_error_set(&misfit, HS_INVALID,
                     "max_batch_size needs a dynamic first axis, but input \"%s\" has %s",
                     own->inputs[i].name, hs_shape_text(shape).text);
        hs_triton_ports_complain(ports, &misfit);
        ports->max_batch_size = 0;
        break;
    }
}

/* Puts the listed outputs first, in the file's order. Returns how many are served. */
static int order_outputs(hs_triton_port *outputs, int count, const json_t *entries)
{
    int listed = 0;

    for (; (size_t)listed < json_array_size(entries); listed++) {
        int found = listed;

        while (outputs[found].entry != json_array_get(entries, (size_t)listed))
            found++;

        const hs_triton_port port = outputs[found];

        outputs[found] = outputs[listed];
        outputs[listed] = port;
    }
    return listed > 0 ? listed : count;
}

hs_status hs_triton_ports_start(hs_triton_ports *ports, hs_signature_draft *draft,
                                const hs_model_settings *settings, const char *model_name, hs_error *err)
{
    const hs_served_signature *own = &draft->signature;
    const size_t count = (size_t)own->input_count + (size_t)own->output_count + 1;
    json_t *config = settings->triton, *output_entries = json_object_get(config, "output");

    if (!config)
        return HS_OK;
    *ports = (hs_triton_ports){.served = calloc(count, sizeof *ports->served),
                               .ports = calloc(count, sizeof *ports->ports),
                               .labels = calloc(count, sizeof *ports->labels),
                               .signature = *own,
                               .limits_rows = !settings->batching.dim,
                               .limits_dims = !settings->shapes && !settings->dims,
                               .model_name = model_name};
    if (!ports->served || !ports->ports || !ports->labels)
        return hs_out_of_memory(err);

    hs_triton_port *inputs = ports->ports, *outputs = inputs + own->input_count;

    read_max_batch_size(ports, own, config);
    HS_TRY(fit_entries(ports, inputs, HS_INPUT_NAMES(own), own->file->inputs,
                       json_object_get(config, "input"), err));
    HS_TRY(fit_entries(ports, outputs, HS_OUTPUT_NAMES(own), own->file->outputs, output_entries, err));
    if (!settings->outputs)
        ports->signature.output_count = order_outputs(outputs, own->output_count, output_entries);
    for (int i = 0; i < own->input_count && ports->limits_dims; i++)
        draft->inputs[i].usual = inputs[i].inner;
    return HS_OK;
}

static hs_served_port served_port_of(const hs_triton_port *port, hs_served_port own)
{
    if (port->is_reshaped)
        return (hs_served_port){.name = own.name,
                                .dtype = own.dtype,
                                .shape = port->outer,
                                .has_default = own.has_default,
                                .constant = own.constant,
                                .is_text = own.is_text};
    if (own.shape.rank == HS_UNKNOWN)
        own.shape = port->outer;
    for (int axis = 0; axis < port->outer.rank; axis++)
        own.shape.dims[axis] = HS_MAX(own.shape.dims[axis], port->outer.dims[axis]);
    return own;
}

void hs_triton_ports_serve(hs_triton_ports *ports, const hs_model_metadata *own, json_t *config,
                           hs_model_metadata *out)
{
    hs_served_signature *signature = &ports->signature;
    const int inputs = signature->input_count;
    const bool lists_ports = json_object_get(config, "input") || json_object_get(config, "output");

    *out = *own;
    if (!ports->ports)
        return;
    ports->file = *own->signature->file;
    signature->fields = own->signature->fields;
    for (int i = 0; i < inputs; i++) {
        ports->served[i] = served_port_of(&ports->ports[i], own->signature->inputs[i]);
        signature->fields =
            ports->served[i].columns == own->signature->inputs[i].columns ? signature->fields : NULL;
    }
    for (int i = 0; i < signature->output_count; i++) {
        const hs_triton_port *port = &ports->ports[inputs + i];

        ports->served[inputs + i] = served_port_of(port, own->signature->outputs[port->index]);
        ports->labels[i] = own->labels[port->index];
        /* The tree names every output, by its place. */
        if (port->index != i || signature->output_count < own->signature->output_count)
            ports->file.output_tree = NULL;
    }
    signature->inputs = ports->served;
    signature->outputs = ports->served + inputs;
    signature->file = &ports->file;
    out->signature = signature;
    out->labels = ports->labels;
    out->triton_config = config;
    /* The dims that the file lists have a batch axis or not, whatever model.json batches. */
    if (ports->max_batch_size > 0 || lists_ports)
        out->max_batch_size = ports->max_batch_size ? HS_MAX(ports->max_batch_size, own->max_batch_size) : 0;
    out->is_batched &= out->max_batch_size > 0;
}

void hs_triton_ports_free(hs_triton_ports *ports)
{
    free(ports->served);
    free(ports->ports);
    free(ports->labels);
}

/* Requests */

hs_status hs_triton_take_shape(const hs_triton_ports *ports, int input, hs_shape *shape, hs_error *err)
{
    const hs_triton_port *port = &ports->ports[input];
    const char *name = ports->signature.inputs[input].name;
    const bool is_checked = port->outer.rank != HS_UNKNOWN && ports->limits_dims;

    /* The model's own shape is no less clear than the one that stands for it. */
    if (port->is_reshaped && matches(shape, &port->outer))
        *shape = reshape(shape, &port->outer, port->inner);
    else if (is_checked && !matches(shape, &port->inner))
        return hs_fail(err, HS_INVALID, "input \"%s\" has shape %s, but " HS_TRITON_CONFIG " gives it %s%s",
                       name, hs_shape_text(shape).text, hs_shape_text(&port->outer).text,
                       port->has_rows && shape->rank + 1 == port->outer.rank
                           ? "; the first axis is for the rows of a batch, and \"dims\" leaves it out"
                           : "");
    if (port->has_rows && ports->limits_rows && shape->rank > 0 &&
        (size_t)shape->dims[0] > ports->max_batch_size)
        return hs_fail(err, HS_INVALID,
                       "input \"%s\" has %" PRId64 " rows, but the max_batch_size in " HS_TRITON_CONFIG
                       " is %zu",
                       name, shape->dims[0], ports->max_batch_size);
    return HS_OK;
}

static hs_status give_shape(const hs_triton_port *port, const char *name, hs_shape *shape, hs_error *err)
{
    if (!port->is_reshaped)
        return HS_OK;
    if (!matches(shape, &port->inner))
        return hs_fail(err, HS_INVALID,
                       "output \"%s\" has shape %s, but " HS_TRITON_CONFIG " reshapes it from %s", name,
                       hs_shape_text(shape).text, hs_shape_text(&port->inner).text);
    *shape = reshape(shape, &port->inner, port->outer);
    return HS_OK;
}

hs_status hs_triton_give_outputs(const hs_triton_ports *ports, hs_tensor_list *outputs, hs_error *err)
{
    const hs_triton_port *served = ports->ports + ports->signature.input_count;

    for (int i = 0; i < ports->signature.output_count; i++) {
        int place = served[i].index;

        /* An earlier swap has moved whatever was in an earlier place. */
        while (place < i)
            place = served[place].index;

        const hs_tensor tensor = outputs->tensors[place];

        outputs->tensors[place] = outputs->tensors[i];
        outputs->tensors[i] = tensor;
        HS_TRY(give_shape(&served[i], ports->signature.outputs[i].name, &outputs->tensors[i].shape, err));
    }
    return HS_OK;
}
