/* blob.c - reads the blobs of ExecuTorch's Core ML back end into the graph around them. */
#include <string.h>

#include "engine/import/pte/coreml/features.h"
#include "engine/import/pte/coreml/operation.h"
#include "engine/import/pte/lifter.h"
#include "engine/import/pte/schema.h"

typedef struct blob {
    hs_coreml_model model;
    const hs_embedded_json *input_names, *output_names; /* in the order of the call's arguments */
} blob;

/* Opening */

/* The methods of a program may share one model. Each blob then only names it, and one of its functions. */
static hs_status follow_reference(hs_pte_program *program, hs_zone *zone, hs_pte_extent *extent,
                                  const char **out_function, hs_error *err)
{
    static const char mark[] = {'C', 'M', 'J', 'R'};
    char head[sizeof mark] = "";
    const hs_embedded_json *reference;
    int64_t version;
    hs_fb layout;

    *out_function = NULL;
    HS_TRY(hs_file_read(extent->file, extent->offset, HS_MIN(extent->size, sizeof head), head, err));
    if (memcmp(head, mark, sizeof mark) != 0)
        return HS_OK;
    if (hs_embedded_json_read_object(extent->file, extent->offset + sizeof mark, extent->size - sizeof mark,
                                     zone, &reference, err) != HS_OK)
        return hs_error_prefix(err, "the blob's reference to its model");

    const hs_embedded_json *key = hs_embedded_json_member(reference, "key");
    const hs_embedded_json *function = hs_embedded_json_member(reference, "functionName");

    if (!key || !function ||
        !hs_embedded_json_count(hs_embedded_json_member(reference, "version"), &version) || version != 1)
        return hs_fail(err, HS_UNSUPPORTED, "the blob's reference to its model is not of version 1");
    *out_function = function->text;
    return hs_pte_find_named(program, (hs_fb_text){.data = key->text, .size = strlen(key->text)}, extent,
                             &layout, err);
}

static hs_status open_blob(hs_pte_program *program, hs_pte_extent extent, hs_zone *zone, blob *out,
                           hs_error *err)
{
    const hs_embedded_json *metadata;
    const char *function;

    HS_TRY(follow_reference(program, zone, &extent, &function, err));
    HS_TRY(hs_coreml_folder_unpack(&extent, zone, &out->model.folder, err));
    HS_TRY(hs_coreml_read_json(&out->model.folder, "metadata.json", &metadata, err));
    if (function)
        metadata = hs_embedded_json_member(hs_embedded_json_member(metadata, "methods"), function);
    out->input_names = hs_embedded_json_member(metadata, "inputNames");
    out->output_names = hs_embedded_json_member(metadata, "outputNames");
    if (!out->input_names || !out->output_names)
        return hs_fail(err, HS_INVALID, "metadata.json does not list the inputs and outputs");
    return hs_coreml_model_read(&out->model, function, err);
}

static void survey(hs_pte_survey *s, const hs_pte_extent *extent)
{
    blob opened = {0};
    hs_error damage;

    if (open_blob(s->program, *extent, &s->zone, &opened, &damage) == HS_OK)
        hs_mil_survey(s, &opened.model);
}

/* Enumerated shapes and ranges. They are known only for a method's input that goes straight to the blob. */

static const hs_embedded_json *item_at(const hs_embedded_json *list, int index)
{
    const hs_embedded_json *item = list ? list->first : NULL;

    for (; item && index > 0; index--)
        item = item->next;
    return item;
}

/* The compile spec's list of [symbolic shape, [shapes, names]]. NULL if there is none. */
static hs_status read_written_rows(hs_pte_call *c, const hs_embedded_json **out, hs_error *err)
{
    const int deepest = 8;
    const hs_fb_vector specs = hs_fb_tables(c->delegate, PTE_DELEGATE_SPECS);
    size_t stopped_at;

    *out = NULL;
    for (size_t i = 0; i < specs.count; i++) {
        const hs_fb spec = hs_fb_table_at(specs, i);
        const hs_fb_vector text = hs_fb_numbers(spec, PTE_SPEC_VALUE, 1);

        if (!hs_fb_text_is(hs_fb_string(spec, PTE_SPEC_KEY), "enumerated_shapes") || text.count == 0)
            continue;

        const hs_status status = hs_embedded_json_parse((const char *)text.buffer->data + text.at, text.count,
                                                        deepest, c->zone, out, &stopped_at);

        if (status == HS_NO_MEMORY)
            return hs_out_of_memory(err);
        return status == HS_OK ? HS_OK : hs_fail(err, HS_INVALID, "its list of enumerated shapes is damaged");
    }
    return HS_OK;
}

static const hs_embedded_json *written_shapes_of(const hs_embedded_json *written, const char *name)
{
    for (const hs_embedded_json *entry = item_at(written, 0); entry; entry = entry->next)
        for (const hs_embedded_json *each = item_at(item_at(item_at(entry, 1), 1), 0); each;
             each = each->next)
            if (strcmp(each->text, name) == 0)
                return item_at(item_at(entry, 1), 0);
    return NULL;
}

static bool is_shape(const hs_embedded_json *dims, const hs_shape *shape)
{
    int64_t size;
    int axis = 0;

    while (axis < shape->rank && hs_embedded_json_count(item_at(dims, axis), &size) &&
           size == shape->dims[axis])
        axis++;
    return axis == shape->rank && dims->count == axis;
}

/* The converter moves each copy of an input's first shape to the front of that input's list alone, which can
 * put the lists out of step. This restores the order that was written, and returns whether that changed
 * anything. */
static bool put_in_written_order(hs_coreml_rows *rows, const hs_embedded_json *written)
{
    bool has_moved = false;
    size_t at = 0;

    for (const hs_embedded_json *dims = item_at(written, 0); dims && at < rows->count;
         dims = dims->next, at++) {
        size_t found = at;

        while (found < rows->count && !is_shape(dims, &rows->shapes[found]))
            found++;
        if (found == at || found == rows->count)
            continue;

        const hs_shape displaced = rows->shapes[at];

        rows->shapes[at] = rows->shapes[found];
        rows->shapes[found] = displaced;
        has_moved = true;
    }
    return has_moved;
}

/* The dynamic input of the method that a value is, or -1. */
static int undescribed_port(const hs_pte_lifter *l, const hs_value *value, int rank)
{
    for (int i = 0; l->depth == 0 && i < l->port_count; i++) {
        const hs_shape *shape = &l->imported->inputs[i].shape;

        if (l->root->graph->inputs[i] == value && !l->imported->inputs[i].has_ranges &&
            !hs_shape_is_known(shape) && shape->rank == rank)
            return i;
    }
    return -1;
}

static hs_status describe_inputs(hs_pte_call *c, const blob *opened, hs_mil_scope *scope, hs_error *err)
{
    hs_pte_lifter *l = c->lifter;
    const hs_coreml_model *model = &opened->model;
    hs_coreml_rows *rows = hs_zone_new(c->zone, hs_coreml_rows, (size_t)l->port_count);
    const hs_embedded_json *name = opened->input_names->first, *written;
    bool is_out_of_step = false;

    if (!rows)
        return hs_out_of_memory(err);
    HS_TRY(read_written_rows(c, &written, err));
    for (int arg = 0; name; name = name->next, arg++) {
        const hs_mil_variable *input = hs_mil_find(scope, hs_coreml_text(name->text));
        const int port = input && hs_pte_arg_kind(c, arg) == HS_PTE_TENSOR
                             ? undescribed_port(l, hs_pte_tensor_arg(c, arg).value, input->type.shape.rank)
                             : -1;

        if (port < 0)
            continue;
        if (hs_coreml_read_feature(hs_coreml_find_feature(model, model->inputs_field, input->name),
                                   &input->type.shape, c->zone, &l->imported->inputs[port], &rows[port],
                                   err) != HS_OK)
            return hs_error_prefix(err, "input \"%.200s\"", name->text);
        is_out_of_step |= put_in_written_order(&rows[port], written_shapes_of(written, name->text));
    }
    if (is_out_of_step && written->count > 1)
        HS_TRY(hs_add_note(l->imported, l->names,
                           "the converter reordered its inputs' enumerated shapes, so a device may pair them "
                           "differently; the rows are listed here as they were written for export",
                           err));
    return hs_coreml_list_rows(rows, l->port_count, l->names, l->imported, err);
}

/* Lifting */

static hs_value *start_state(hs_mil_scope *scope, const hs_mil_variable *state)
{
    hs_pte_lifter *l = scope->context;
    const hs_dtype dtype = hs_mil_computed_dtype(state->type.dtype);

    if (!l->traces_state)
        hs_builder_check(l->b, hs_add_note(l->imported, l->names, HS_COREML_BLANK_STATE, l->b->err));
    return hs_pte_blob_state(l, NULL, (hs_buffer_start){dtype, &state->type.shape, .holder = &state->value});
}

/* Core ML's interface has no rank 0. */
static hs_value *with_rank(hs_builder *b, hs_value *x, int rank, int wanted)
{
    if (rank == wanted)
        return x;
    if (rank + wanted != 1)
        return hs_builder_fail(b, HS_INVALID, "a tensor of rank %d is passed as one of rank %d", rank,
                               wanted);
    return hs_emit_reshape(b, x, &(hs_shape){wanted, {1}});
}

static void bind_input(hs_pte_call *c, int arg, hs_mil_variable *input)
{
    const bool is_number = hs_pte_is_number(hs_pte_arg_kind(c, arg));
    const hs_pte_tensor given =
        is_number ? (hs_pte_tensor){.value = hs_pte_scalar(c, arg)} : hs_pte_tensor_arg(c, arg);

    if (!input || !input->type.dtype || input->type.is_state)
        hs_builder_fail(c->b, HS_INVALID, "input %d of the blob is not a tensor", arg);
    else
        input->value =
            with_rank(c->b, hs_emit_cast(c->b, given.value, hs_mil_computed_dtype(input->type.dtype)),
                      given.rank, input->type.shape.rank);
}

static void lift(hs_pte_call *c, blob *opened)
{
    hs_builder *b = c->b;
    hs_mil_scope scope = {.model = &opened->model,
                          .root = b,
                          .names = c->lifter->names,
                          .subgraphs = c->lifter->subgraphs,
                          .start_state = start_state,
                          .context = c->lifter};
    int arg = 0;

    if (opened->input_names->count + opened->output_names->count != c->arg_count) {
        hs_builder_fail(b, HS_INVALID, "the blob has %d inputs and %d outputs, but its call has %d arguments",
                        opened->input_names->count, opened->output_names->count, c->arg_count);
        return;
    }
    hs_mil_open(&scope);
    for (const hs_embedded_json *name = opened->input_names->first; name; name = name->next)
        bind_input(c, arg++, hs_mil_find(&scope, hs_coreml_text(name->text)));
    if (!b->failed)
        hs_builder_check(b, describe_inputs(c, opened, &scope, b->err));
    hs_mil_lift(&scope);
    for (const hs_embedded_json *name = opened->output_names->first; name; name = name->next, arg++) {
        hs_mil_variable *output = hs_mil_find(&scope, hs_coreml_text(name->text));
        hs_value *value = hs_mil_load(&scope, output);

        if (output)
            hs_pte_write(c, arg,
                         with_rank(b, value, output->type.shape.rank, hs_pte_declaration(c, arg).rank));
    }
    hs_buffers_leave_blob(&c->lifter->buffers);
}

static void translate(hs_pte_call *c, const hs_pte_extent *extent)
{
    hs_builder *b = c->b;
    blob opened = {0};

    if (hs_builder_check(b, open_blob(c->lifter->program, *extent, c->zone, &opened, b->err)) &&
        opened.input_names && opened.output_names)
        lift(c, &opened);
    hs_builder_check(b, hs_coreml_model_check(&opened.model, b->err));
}

const hs_pte_backend hs_pte_coreml = {.id = "CoreMLBackend",
                                      .title = "Core ML",
                                      .translate = translate,
                                      .survey = survey,
                                      .list_ops = hs_mil_list_ops};
