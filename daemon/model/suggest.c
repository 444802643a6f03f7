#include "daemon/model/suggest.h"

#include <stdlib.h>
#include <string.h>

#include "api/base/text.h"
#include "daemon/model/dims.h"

enum {
    MOST_ADDED = 32,
    FEW_VARIANTS = 16, /* that "dims" may make, however few of them have been seen */
};

struct suggestion {
    const hs_loaded_model *loaded;
    const atomic_bool *cancel;
    const hs_served_signature *signature;
    hs_tally rows;              /* with shapes as its keys */
    hs_shape *shapes, *outputs; /* scratch */
    bool failed;
};

static size_t row_bytes(const struct suggestion *s)
{
    return (size_t)s->signature->input_count * sizeof(hs_shape);
}

/* A file may give one name to axes that differ, but padding and batching hold it to its word. */
static bool dims_agree(const struct suggestion *s, const hs_shape *shapes, bool only_growing)
{
    const hs_input_axes *input_axes = s->loaded->selector.inputs;
    hs_error no_matter;

    for (int i = 0; i < s->signature->input_count; i++)
        for (int axis = 0; axis < s->signature->inputs[i].shape.rank; axis++)
            if ((!only_growing || (input_axes && input_axes[i].admitted_axes >> axis & 1)) &&
                hs_dim_check_agreement(s->signature, shapes, i, axis, &no_matter) != HS_OK)
                return false;
    return true;
}

static bool can_be_listed(struct suggestion *s)
{
    hs_error no_matter;
    const hs_status status =
        hs_compiler_infer_outputs(&s->loaded->compiler, s->shapes, s->cancel, s->outputs, &no_matter);

    s->failed |= status == HS_NO_MEMORY || (s->cancel && *s->cancel);
    return status == HS_OK && dims_agree(s, s->shapes, true);
}

/* Rows */

static void add_listed(struct suggestion *s)
{
    for (size_t i = 0; i < hs_model_listed_count(s->loaded->model); i++) {
        hs_shape *shapes = hs_shapes_of(hs_variant_describe(hs_model_listed(s->loaded->model, i))->inputs,
                                        s->signature->input_count);

        s->failed |= !shapes || !hs_tally_add(&s->rows, shapes, row_bytes(s), 0);
        free(shapes);
    }
}

/* Where padding or batching makes up the difference, a power of two serves many sizes. */
static void round_up(const struct suggestion *s)
{
    const hs_input_axes *input_axes = s->loaded->selector.inputs;

    for (int i = 0; input_axes && i < s->signature->input_count; i++) {
        for (int axis = 0; axis < s->shapes[i].rank; axis++) {
            int64_t *size = &s->shapes[i].dims[axis];

            if ((input_axes[i].padded_axes | hs_batch_axes(&input_axes[i])) >> axis & 1 && *size > 1 &&
                *size < INT32_MAX)
                *size = INT64_C(1) << (64 - __builtin_clzll((uint64_t)*size - 1));
        }
    }
}

static bool add_if_it_runs(struct suggestion *s)
{
    if (!hs_tally_find(&s->rows, s->shapes, row_bytes(s)) && !can_be_listed(s))
        return false;
    s->failed |= !hs_tally_add(&s->rows, s->shapes, row_bytes(s), 0);
    return true;
}

static void add_seen(struct suggestion *s, const hs_shape *seen)
{
    memcpy(s->shapes, seen, row_bytes(s));
    round_up(s);
    if (!add_if_it_runs(s) && memcmp(s->shapes, seen, row_bytes(s)) != 0) {
        memcpy(s->shapes, seen, row_bytes(s));
        add_if_it_runs(s);
    }
}

static const hs_shape *row_at(const struct suggestion *s, size_t index)
{
    return s->rows.rows[index].key;
}

/* Spelling them */

static json_t *as_shapes(const struct suggestion *s)
{
    json_t *by_input = json_object();

    for (int i = 0; i < s->signature->input_count; i++) {
        if (hs_shape_is_known(&s->signature->inputs[i].shape))
            continue;

        json_t *list = json_array();

        for (size_t row = 0; row < s->rows.count; row++)
            hs_json_push(&list, hs_json_shape(&row_at(s, row)[i]));
        hs_json_put_text(&by_input, s->signature->inputs[i].name, list);
    }
    return json_pack("{so}", "shapes", by_input);
}

/* Rising, and each once. */
static json_t *sizes_on(const struct suggestion *s, int input, int axis)
{
    json_t *sizes = json_array();

    for (int64_t last = -1, next = INT64_MAX;; last = next, next = INT64_MAX) {
        for (size_t row = 0; row < s->rows.count; row++)
            if (row_at(s, row)[input].dims[axis] > last)
                next = HS_MIN(next, row_at(s, row)[input].dims[axis]);
        if (next == INT64_MAX)
            return sizes;
        hs_json_push(&sizes, json_integer(next));
    }
}

static bool is_utf8(const char *text)
{
    while (*text && hs_utf8_length(text) > 0)
        text += hs_utf8_length(text);
    return *text == '\0';
}

static bool are_dims_named(const hs_served_signature *signature)
{
    for (const hs_served_port *port = signature->inputs; port < signature->inputs + signature->input_count;
         port++) {
        if (port->shape.rank == HS_UNKNOWN)
            return false;
        for (int axis = 0; axis < port->shape.rank; axis++)
            if (port->shape.dims[axis] == HS_UNKNOWN &&
                !(port->dim_names[axis] && is_utf8(port->dim_names[axis])))
                return false;
    }
    return true;
}

static json_t *sizes_by_dim(const struct suggestion *s)
{
    json_t *dims = json_object();

    for (int i = 0; i < s->signature->input_count; i++) {
        const hs_served_port *port = &s->signature->inputs[i];

        for (int axis = 0; axis < port->shape.rank; axis++)
            if (port->shape.dims[axis] == HS_UNKNOWN)
                hs_json_put(&dims, port->dim_names[axis], sizes_on(s, i, axis));
    }
    return dims;
}

/* Whether the combinations include the rows, are not many more, and the model can run on each. */
static bool is_good_grid(struct suggestion *s, json_t *dims)
{
    const size_t most = HS_MIN(HS_MAX(2 * s->rows.count, FEW_VARIANTS), HS_MAX_LISTED);
    size_t count = 1;
    const char *name;
    json_t *sizes;

    json_object_foreach (dims, name, sizes) {
        count = HS_MIN(count * json_array_size(sizes), most + 1);
    }
    for (size_t row = 0; row < s->rows.count; row++)
        if (!dims_agree(s, row_at(s, row), false))
            return false;
    memcpy(s->shapes, row_at(s, 0), row_bytes(s));
    for (size_t combination = 0; combination < count && count <= most; combination++) {
        size_t rest = combination;

        json_object_foreach (dims, name, sizes) {
            hs_dim_resize(s->signature, s->shapes, name,
                          json_integer_value(json_array_get(sizes, rest % json_array_size(sizes))));
            rest /= json_array_size(sizes);
        }
        if (!hs_tally_find(&s->rows, s->shapes, row_bytes(s)) && !can_be_listed(s))
            return false;
    }
    return count <= most;
}

static json_t *suggest(struct suggestion *s, const hs_tally *unmatched)
{
    add_listed(s);

    const size_t listed = s->rows.count;

    for (size_t i = 0; i < unmatched->count && s->rows.count < HS_MIN(listed + MOST_ADDED, HS_MAX_LISTED);
         i++)
        add_seen(s, unmatched->rows[i].key);
    if (s->failed || s->rows.count == listed)
        return s->failed ? NULL : json_null();

    const bool has_names = are_dims_named(s->signature);
    json_t *dims = has_names ? sizes_by_dim(s) : NULL;
    json_t *setting = dims && is_good_grid(s, dims) ? json_pack("{sO}", "dims", dims) : as_shapes(s);

    s->failed |= has_names && !dims;
    json_decref(dims);
    if (s->failed) {
        json_decref(setting);
        return NULL;
    }
    /* A list would otherwise start to refuse the rest. */
    if (s->loaded->settings.unlisted == HS_UNLISTED_COMPILE)
        hs_json_put(&setting, "unlisted", json_string("compile"));
    return setting;
}

json_t *hs_suggest_listing(const hs_loaded_model *loaded, const hs_tally *unmatched,
                           const atomic_bool *cancel)
{
    const hs_served_signature *signature = loaded->metadata.signature;
    hs_shape *scratch =
        calloc((size_t)signature->input_count + (size_t)signature->output_count + 1, sizeof *scratch);

    if (!scratch)
        return NULL;

    struct suggestion s = {.loaded = loaded,
                           .cancel = cancel,
                           .signature = signature,
                           .rows = {.most = SIZE_MAX},
                           .shapes = scratch,
                           .outputs = scratch + signature->input_count};
    json_t *setting = suggest(&s, unmatched);

    hs_tally_free(&s.rows);
    free(scratch);
    return setting;
}
