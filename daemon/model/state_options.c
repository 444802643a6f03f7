#include "daemon/model/state_options.h"

#include <stdlib.h>
#include <string.h>

struct hs_first_state {
    hs_shape shape;
    hs_buffer data;
};

static bool lists_output(const json_t *config, const char *name)
{
    const json_t *outputs = json_object_get(config, "output");

    for (size_t i = 0; i < json_array_size(outputs); i++)
        if (strcmp(hs_triton_text(json_array_get(outputs, i), "name"), name) == 0)
            return true;
    return false;
}

/* A request of a sequence has one row. */
static hs_status read_first_shape(const json_t *config, const json_t *dims, hs_shape *out, hs_error *err)
{
    const bool has_rows = json_integer_value(json_object_get(config, "max_batch_size")) > 0;

    if (hs_json_read_shape(dims, out, err) != HS_OK || out->rank + has_rows > HS_MAX_RANK)
        return hs_fail(err, HS_INVALID, "its initial_state needs the dims of a shape");
    memmove(out->dims + has_rows, out->dims, (size_t)out->rank * sizeof *out->dims);
    out->rank += has_rows;
    out->dims[0] = has_rows ? 1 : out->dims[0];
    return HS_OK;
}

static hs_status read_triton_state(const json_t *config, const json_t *state, hs_state_pair *pair,
                                   struct hs_first_state *first, const char **out_file, hs_error *err)
{
    const json_t *initials = json_object_get(state, "initial_state"), *initial = json_array_get(initials, 0);

    *pair = (hs_state_pair){.input = hs_triton_text(state, "input_name"),
                            .output = hs_triton_text(state, "output_name")};
    pair->serves_output = lists_output(config, pair->output);
    *out_file = json_string_value(json_object_get(initial, "data_file"));
    if (json_array_size(initials) > 1)
        return hs_fail(err, HS_INVALID, "it has more than one initial_state");
    pair->first_shape = initial ? &first->shape : NULL;
    return initial ? read_first_shape(config, json_object_get(initial, "dims"), &first->shape, err) : HS_OK;
}

hs_status hs_state_options_read(hs_state_options *options, const hs_model_settings *settings,
                                hs_state_file_reader *read_file, const void *context, hs_error *err)
{
    const json_t *states = json_object_get(json_object_get(settings->triton, "sequence_batching"), "state");
    const size_t count = settings->state.is_reset ? 0
                         : settings->state.pairs  ? json_object_size(settings->state.pairs)
                                                  : json_array_size(states);
    const char *name;
    json_t *value;

    options->pairs = calloc(count + 1, sizeof *options->pairs);
    options->firsts = calloc(count + 1, sizeof *options->firsts);
    if (!options->pairs || !options->firsts)
        return hs_out_of_memory(err);
    json_object_foreach (settings->state.pairs, name, value) {
        options->pairs[options->count++] = (hs_state_pair){.input = name, .output = json_string_value(value)};
    }
    while (options->count < count) {
        const size_t i = options->count++;
        hs_state_pair *pair = &options->pairs[i];
        hs_buffer *data = &options->firsts[i].data;

        if (read_triton_state(settings->triton, json_array_get(states, i), pair, &options->firsts[i], &name,
                              err) != HS_OK ||
            (name && read_file(context, name, data, err) != HS_OK))
            return hs_error_prefix(err, HS_TRITON_CONFIG ": state \"%s\"", pair->input);
        pair->first_data = !name ? NULL : data->data ? data->data : "";
        pair->first_bytes = data->length;
    }
    return HS_OK;
}

void hs_state_options_free(hs_state_options *options)
{
    for (size_t i = 0; i < options->count; i++)
        hs_buffer_free(&options->firsts[i].data);
    free(options->firsts);
    free(options->pairs);
}
