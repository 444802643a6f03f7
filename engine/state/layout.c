#include "engine/state/layout.h"

#include <string.h>

#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/heads.h"

typedef struct binder {
    hs_imported *imported;
    hs_state_layout *layout;
    int input_count, output_count; /* without the buffers' */
    hs_value **firsts, **nexts;    /* by state port */
    bool *is_state_input, *is_state_output;
    hs_error *err;
} binder;

/* Pairs */

/* What the pattern's "*" stands for in the name, if that fits it. */
static bool fits(const char *pattern, const char *name, hs_string *out)
{
    const size_t before = strcspn(pattern, "*"), length = strlen(name);

    *out = (hs_string){name, 0};
    if (!pattern[before])
        return strcmp(pattern, name) == 0;

    const size_t after = strlen(pattern + before + 1);

    if (length < before + after)
        return false;
    *out = (hs_string){name + before, length - before - after};
    return strncmp(pattern, name, before) == 0 && strcmp(pattern + before + 1, name + length - after) == 0;
}

static int find_output(const binder *b, const char *pattern, hs_string part)
{
    for (int i = 0; i < b->output_count; i++) {
        hs_string own;

        if (fits(pattern, b->imported->outputs[i].name, &own) &&
            (!strchr(pattern, '*') ||
             (own.length == part.length && memcmp(own.bytes, part.bytes, part.length) == 0)))
            return i;
    }
    return -1;
}

static hs_status take_initial(binder *b, const hs_state_pair *pair, hs_state_port *port)
{
    const void *pinned;
    size_t bytes;
    void *data;

    if (!pair->first_shape)
        return port->input.shape.rank != HS_UNKNOWN
                   ? HS_OK
                   : hs_fail(b->err, HS_INVALID, "it has no declared rank, so its first shape is not known");
    port->first_shape = *pair->first_shape;
    HS_TRY(hs_check_input_shape(&port->input, port->input.name, &port->first_shape, b->err));
    HS_TRY(hs_shape_bytes(&port->first_shape, port->input.dtype, &bytes, b->err));
    if (!pair->first_data)
        return HS_OK;
    if (pair->first_bytes != bytes)
        return hs_fail(b->err, HS_INVALID, "its initial value has %zu bytes, but %s %s takes %zu",
                       pair->first_bytes, hs_dtype_name(port->input.dtype),
                       hs_shape_text(&port->first_shape).text, bytes);
    port->initial = hs_constant_create(b->imported->graph->store, bytes, &data);
    if (!port->initial)
        return hs_out_of_memory(b->err);
    memcpy(data, pair->first_data, bytes);
    for (size_t i = 0; port->input.dtype == HS_BOOL && i < bytes; i++)
        ((char *)data)[i] = ((char *)data)[i] != 0;
    return hs_constant_pin(port->initial, &pinned, b->err);
}

static hs_status add_pair(binder *b, const hs_state_pair *pair, int input, hs_string part)
{
    const hs_graph *graph = b->imported->graph;
    const hs_port *from = &b->imported->inputs[input];
    const int output = find_output(b, pair->output, part), index = b->layout->count;
    const size_t star = strcspn(pair->output, "*");

    if (b->is_state_input[input])
        return hs_fail(b->err, HS_INVALID, "two pairs name it");
    if (output < 0)
        return hs_fail(b->err, HS_INVALID, "the model has no output \"%.*s%.*s%s\" to feed it", (int)star,
                       pair->output, pair->output[star] ? (int)part.length : 0, part.bytes,
                       pair->output + star + (pair->output[star] != 0));

    const hs_port *to = &b->imported->outputs[output];

    if (from->is_text || to->is_text)
        return hs_fail(b->err, HS_INVALID, "strings cannot be state");
    if (from->dtype != to->dtype)
        return hs_fail(b->err, HS_INVALID, "it is %s, but output \"%s\" is %s", hs_dtype_name(from->dtype),
                       to->name, hs_dtype_name(to->dtype));
    b->is_state_input[input] = true;
    b->is_state_output[output] = !pair->serves_output;
    b->firsts[index] = graph->inputs[input];
    b->nexts[index] = graph->outputs[output];
    b->layout->ports[b->layout->count++] =
        (hs_state_port){.input = *from, .first_shape.rank = HS_UNKNOWN, .cache_axis = -1};
    return take_initial(b, pair, &b->layout->ports[index]);
}

static hs_status add_pairs(binder *b, const hs_state_pair *pair)
{
    const hs_port *inputs = b->imported->inputs;
    const int count_before = b->layout->count;

    for (int i = 0; i < b->input_count; i++) {
        hs_string part;

        if (fits(pair->input, inputs[i].name, &part) && add_pair(b, pair, i, part) != HS_OK)
            return hs_error_prefix(b->err, "input \"%s\"", inputs[i].name);
    }
    if (b->layout->count > count_before)
        return HS_OK;
    hs_error_set(b->err, HS_INVALID, "no input is named \"%s\"; the model has", pair->input);
    for (int i = 0; i < HS_MIN(b->input_count, 8); i++)
        hs_error_append(b->err, "%s \"%s\"", i > 0 ? "," : "", inputs[i].name);
    return hs_error_append(b->err, "%s", b->input_count > 8 ? " and more" : "");
}

/* Buffers */

static hs_status add_buffer(binder *b, int index)
{
    const hs_graph *graph = b->imported->graph;
    hs_value *first = graph->inputs[b->input_count + index];
    const hs_value *initial = graph->outputs[b->output_count + 2 * index + 1];
    hs_state_port *port = &b->layout->ports[b->layout->count];
    const void *pinned;

    b->firsts[b->layout->count] = first;
    b->nexts[b->layout->count++] = graph->outputs[b->output_count + 2 * index];
    *port = (hs_state_port){.input = {.name = "a buffer", .dtype = first->dtype, .shape = first->shape},
                            .first_shape = first->shape,
                            .cache_axis = -1};
    if (hs_value_bytes(initial) != hs_value_bytes(first))
        return HS_OK;
    port->initial = hs_constant_retain(initial->constant);
    return hs_constant_pin(port->initial, &pinned, b->err);
}

/* The whole */

/* Returns how many are left. */
static int drop_state(hs_port *ports, hs_value **values, const bool *is_state, int count)
{
    int kept = 0;

    for (int i = 0; i < count; i++) {
        if (is_state[i])
            continue;
        ports[kept] = ports[i];
        values[kept++] = values[i];
    }
    return kept;
}

static hs_status reorder(binder *b)
{
    hs_imported *imported = b->imported;
    hs_state_layout *layout = b->layout;
    hs_graph *graph = imported->graph;
    hs_value *length = hs_graph_add_value(graph, HS_I64, &(hs_shape){1, {HS_UNKNOWN}});
    bool has_room = length != NULL;

    layout->first_input = graph->input_count =
        drop_state(imported->inputs, graph->inputs, b->is_state_input, b->input_count);
    layout->first_output = graph->output_count =
        drop_state(imported->outputs, graph->outputs, b->is_state_output, b->output_count);
    for (int i = 0; i < layout->count && has_room; i++)
        has_room = hs_graph_set_input(graph, graph->input_count, b->firsts[i]) &&
                   hs_graph_set_output(graph, graph->output_count, b->nexts[i]);
    if (!has_room || !hs_graph_set_input(graph, graph->input_count, length))
        return hs_out_of_memory(b->err);
    hs_graph_sweep(graph);
    /* These go by the ports' places. */
    if (layout->first_input < b->input_count) {
        imported->input_tree = imported->output_tree = NULL;
        imported->listed_count = 0;
    }
    if (layout->first_output == 0)
        return hs_fail(b->err, HS_INVALID, "every output is state, which leaves none to answer with");
    return HS_OK;
}

/* A decoder that has both takes the plain name for its encoder's. */
static int find_mask(const hs_port *inputs, int count)
{
    int found = -1;

    for (int i = 0; i < count; i++)
        if (inputs[i].shape.rank == 2 && inputs[i].shape.dims[1] == HS_UNKNOWN &&
            (strcmp(inputs[i].name, "decoder_attention_mask") == 0 ||
             (found < 0 && strcmp(inputs[i].name, "attention_mask") == 0)))
            found = i;
    return found;
}

hs_status hs_bind_state(hs_imported *imported, const hs_model_options *options, hs_zone *names,
                        hs_state_layout **out, hs_error *err)
{
    const hs_graph *graph = imported->graph;
    const size_t most = (size_t)graph->input_count;

    *out = NULL;
    if (!options->keeps_state || (imported->has_state && imported->buffer_count == 0) ||
        (imported->buffer_count == 0 && options->state_pair_count == 0))
        return HS_OK;

    binder b = {.imported = imported,
                .layout = hs_zone_new(names, hs_state_layout, 1),
                .input_count = graph->input_count - imported->buffer_count,
                .output_count = graph->output_count - 2 * imported->buffer_count,
                .firsts = hs_zone_new(names, hs_value *, most),
                .nexts = hs_zone_new(names, hs_value *, most),
                .is_state_input = hs_zone_new(names, bool, most),
                .is_state_output = hs_zone_new(names, bool, (size_t)graph->output_count),
                .err = err};
    hs_state_port *ports = hs_zone_new(names, hs_state_port, most);

    if (!b.layout || !b.firsts || !b.nexts || !b.is_state_input || !b.is_state_output || !ports)
        return hs_out_of_memory(err);
    b.layout->ports = ports;
    *out = b.layout;
    for (size_t i = 0; i < options->state_pair_count; i++)
        if (add_pairs(&b, &options->state_pairs[i]) != HS_OK)
            return hs_error_prefix(err, "its state");
    for (int i = 0; i < imported->buffer_count; i++)
        HS_TRY(add_buffer(&b, i));
    HS_TRY(reorder(&b));
    b.layout->mask = find_mask(imported->inputs, b.layout->first_input);
    return HS_OK;
}

static int cache_axis(const hs_value *first, const hs_value *next, const hs_shape *declared)
{
    const hs_node *join = next->producer;
    const bool is_concat = hs_made_by(next, &hs_op_concat) && join->input_count == 2;

    if ((!is_concat && !hs_made_by(next, &hs_op_update_cache)) || join->inputs[0] != first)
        return -1;

    const int64_t axis = is_concat ? ((const hs_axis_attrs *)join->attrs)->axis : 2;

    if (axis < -declared->rank || axis >= declared->rank)
        return -1;
    return declared->dims[hs_axis(axis, declared->rank)] == HS_UNKNOWN ? hs_axis(axis, declared->rank) : -1;
}

void hs_find_caches(hs_state_layout *layout, const hs_graph *graph)
{
    layout->first_cache = -1;
    for (int i = layout->count - 1; i >= 0; i--) {
        hs_state_port *port = &layout->ports[i];

        port->cache_axis = cache_axis(graph->inputs[layout->first_input + i],
                                      graph->outputs[layout->first_output + i], &port->input.shape);
        if (port->cache_axis >= 0)
            layout->first_cache = i;
    }
}

void hs_state_layout_free(hs_state_layout *layout)
{
    for (int i = 0; layout && i < layout->count; i++)
        hs_constant_release(layout->ports[i].initial);
}
