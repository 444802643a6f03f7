#include "daemon/repository/labels.h"

#include <stdlib.h>

#include "api/base/names.h"
#include "daemon/repository/sidecar_files.h"
#include "daemon/system/log.h"

enum {
    MAX_FILE_BYTES = 64 << 20,
};

static hs_status read_lines(hs_buffer *text, json_t **out, hs_error *err)
{
    char *rest;

    HS_TRY(hs_lines_begin(text, &rest, err));
    *out = json_array();
    for (const char *line; (line = hs_lines_next(&rest));)
        hs_json_push(out, hs_json_text(line));
    return *out ? HS_OK : hs_out_of_memory(err);
}

static hs_status read_file(const hs_source *source, const char *chosen, const char *file, hs_watch *watch,
                           hs_labels *out, hs_error *err)
{
    const hs_path path = hs_source_file(source, file);
    hs_buffer text = {0};
    hs_path real;

    hs_watch_add(watch, path.text);
    out->file = file;

    hs_status status = hs_resolve_named_file(source, chosen, path.text, &real, err);

    if (status == HS_OK)
        status = hs_read_real_file(real.text, MAX_FILE_BYTES, &text, err);
    if (status == HS_OK)
        status = read_lines(&text, &out->names, err);
    hs_buffer_free(&text);
    return status == HS_OK ? HS_OK : hs_error_prefix(err, "%s", file);
}

static hs_status take_from_model(const hs_served_port *output, hs_labels *out, hs_error *err)
{
    out->names = json_array();
    for (size_t i = 0; i < output->label_count; i++)
        hs_json_push(&out->names, hs_json_text(output->labels[i]));
    return out->names ? HS_OK : hs_out_of_memory(err);
}

hs_status hs_labels_read_file(const hs_source *source, const char *chosen, json_t *file, hs_watch *watch,
                              hs_labels *out, hs_error *err)
{
    hs_labels labels = {0};
    const char *path;

    HS_TRY(hs_read_model_file(NULL, file, &path, err));
    HS_TRY(read_file(source, chosen, path, watch, &labels, err));
    json_decref(out->names);
    *out = labels;
    return HS_OK;
}

hs_status hs_labels_read(const hs_source *source, const hs_served_signature *signature,
                         const hs_model_settings *settings, hs_watch *watch, hs_labels **out, hs_error *err)
{
    hs_labels *labels = *out = calloc((size_t)signature->output_count + 1, sizeof *labels);
    const char *name;
    json_t *setting = settings->labels, *file;
    int index;

    if (!labels)
        return hs_out_of_memory(err);
    if (json_is_string(setting) && signature->output_count > 0) {
        HS_TRY(read_file(source, settings->file, json_string_value(setting), watch, labels, err));
        for (int i = 1; i < signature->output_count; i++)
            labels[i] = (hs_labels){.file = labels->file, .names = json_incref(labels->names)};
    }
    json_object_foreach (setting, name, file) {
        HS_TRY(hs_names_find(HS_OUTPUT_NAMES(signature), name, &index, err));
        HS_TRY(read_file(source, settings->file, json_string_value(file), watch, &labels[index], err));
    }
    for (int i = 0; i < signature->output_count; i++)
        if (!labels[i].names && signature->outputs[i].label_count > 0)
            HS_TRY(take_from_model(&signature->outputs[i], &labels[i], err));
    return HS_OK;
}

/* Counting */

/* Without the blank lines at the end. */
static size_t count_labels(const hs_labels *labels)
{
    size_t count = json_array_size(labels->names);

    while (count > 0 && json_string_length(json_array_get(labels->names, count - 1)) == 0)
        count--;
    return count;
}

/* The elements in a row, or 0 if that is not known. */
static size_t count_classes(const hs_shape *shape)
{
    size_t count = shape->rank > 0;

    for (int axis = shape->rank > 1; axis < shape->rank; axis++)
        if (shape->dims[axis] == HS_UNKNOWN || __builtin_mul_overflow(count, shape->dims[axis], &count))
            return 0;
    return count;
}

/* As well as they are known: from a variant, from a program's bounds, or as declared. NULL if there is no
 * memory. */
static hs_shape *find_output_shapes(const hs_compiler *compiler, const hs_served_signature *signature,
                                    const atomic_bool *cancel)
{
    hs_shape *outputs =
        calloc((size_t)signature->output_count + (size_t)signature->input_count + 1, sizeof *outputs);
    const hs_variant_info *listed = hs_model_listed_count(compiler->model) > 0
                                        ? hs_variant_describe(hs_model_listed(compiler->model, 0))
                                        : NULL;
    bool has_bounds = !listed;
    hs_error no_matter;

    if (!outputs)
        return NULL;

    hs_shape *inputs = outputs + signature->output_count;

    for (int i = 0; i < signature->input_count; i++) {
        inputs[i] =
            signature->inputs[i].is_bounded ? signature->inputs[i].bounds : signature->inputs[i].shape;
        has_bounds &= hs_shape_is_known(&inputs[i]);
    }
    if (!has_bounds || hs_compiler_infer_outputs(compiler, inputs, cancel, outputs, &no_matter) != HS_OK)
        for (int i = 0; i < signature->output_count; i++)
            outputs[i] = listed ? listed->outputs[i].shape : signature->outputs[i].shape;
    return outputs;
}

/* One file may be given for all the outputs, and need suit only one. */
static void check_file(const hs_model_metadata *metadata, const hs_shape *shapes, const hs_labels *labels)
{
    const size_t count = count_labels(labels);
    size_t least_gap = SIZE_MAX;
    int nearest = -1;

    for (int i = 0; i < metadata->signature->output_count; i++) {
        const size_t classes = count_classes(&shapes[i]),
                     gap = HS_MAX(classes, count) - HS_MIN(classes, count);

        if (metadata->labels[i].names != labels->names || classes == 0)
            continue;
        if (gap < least_gap) {
            least_gap = gap;
            nearest = i;
        }
    }
    if (nearest < 0 || least_gap == 0)
        return;

    const size_t classes = count_classes(&shapes[nearest]);

    hs_log(HS_LOG_WARNING,
           "model \"%s\": %s has too %s labels: %zu, for the %zu classes of output \"%s\". Give one line for "
           "each "
           "class, starting with class 0",
           metadata->id.name, labels->file, count < classes ? "few" : "many", count, classes,
           metadata->signature->outputs[nearest].name);
}

void hs_labels_check(const hs_compiler *compiler, const hs_model_metadata *metadata,
                     const atomic_bool *cancel)
{
    hs_shape *shapes = NULL;

    for (int i = 0; i < metadata->signature->output_count; i++) {
        const hs_labels *labels = &metadata->labels[i];

        if (!labels->file || (i > 0 && labels->names == labels[-1].names))
            continue;
        shapes = shapes ? shapes : find_output_shapes(compiler, metadata->signature, cancel);
        if (shapes)
            check_file(metadata, shapes, labels);
    }
    free(shapes);
}

void hs_labels_free(hs_labels *labels, int count)
{
    for (int i = 0; labels && i < count; i++)
        json_decref(labels[i].names);
    free(labels);
}
