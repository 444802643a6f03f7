#include "daemon/ui/outline.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/ui/example.h"

struct id {
    char text[17];
};

/* A name can be too long for a path, and a position changes as variants are evicted. This is FNV-1a. */
static struct id id_of(const hs_variant_info *variant)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    struct id id;

    for (const char *at = variant->name; *at; at++)
        hash = (hash ^ (unsigned char)*at) * UINT64_C(0x100000001b3);
    snprintf(id.text, sizeof id.text, "%016" PRIx64, hash);
    return id;
}

bool hs_variant_has_id(const hs_variant_info *variant, const char *id)
{
    return strcmp(id_of(variant).text, id) == 0;
}

static json_t *nodes_by_delegate(const hs_variant_info *variant)
{
    json_t *counts = json_object();

    for (const hs_node_info *node = variant->nodes; node < variant->nodes + variant->node_count; node++) {
        json_t *count = json_object_get(counts, node->delegate);

        if (count)
            json_integer_set(count, json_integer_value(count) + 1);
        else
            hs_json_put(&counts, node->delegate, json_integer(1));
    }
    return counts;
}

json_t *hs_json_variant_outline(const hs_served_signature *signature, const hs_variant_info *variant)
{
    json_t *shapes = json_array();

    for (int i = 0; i < signature->input_count; i++)
        hs_json_push(&shapes, hs_json_shape(&variant->inputs[i].shape));
    return json_pack("{ss so sb sI sf so so}", "id", id_of(variant).text, "name", hs_json_text(variant->name),
                     "listed", variant->is_listed, "arena_bytes", (json_int_t)variant->arena_bytes,
                     "compile_ms", (double)variant->compile_ns / 1e6, "shapes", shapes, "placement",
                     nodes_by_delegate(variant));
}

static json_t *example_of(const hs_compiler *compiler)
{
    hs_shape *shapes = hs_example_shapes(compiler);
    json_t *list = shapes ? json_array() : NULL;

    for (int i = 0; shapes && i < compiler->signature->input_count; i++)
        hs_json_push(&list, hs_json_shape(&shapes[i]));
    free(shapes);
    return list;
}

/* For each input, the text of a category that the model knows, or null. */
static json_t *samples_of(const hs_served_signature *signature)
{
    json_t *list = json_array();

    for (const hs_served_port *input = signature->inputs; input < signature->inputs + signature->input_count;
         input++) {
        if (!input->categories)
            hs_json_push(&list, json_null());
        else if (input->is_text)
            hs_json_push(&list, hs_json_text(hs_strings_at(signature->strings, input->categories[0]).bytes));
        else
            hs_json_push(&list, json_sprintf("%" PRId64, input->categories[0]));
    }
    return list;
}

/* Any model whose inputs are vectors takes records, but few of those are of tables. */
static bool is_meant_for_records(const hs_served_signature *signature)
{
    bool is_meant = signature->file->is_tabular;

    for (int i = 0; i < signature->input_count; i++)
        is_meant |= signature->inputs[i].columns != NULL;
    return is_meant && signature->fields;
}

void hs_outline_complete(json_t **description, const hs_compiler *compiler)
{
    const uint64_t failed_runs = hs_model_fallback_count(compiler->model, HS_FALLBACK_FAILED_RUN);

    hs_json_put(description, "failed_runs", json_integer((json_int_t)failed_runs));
    hs_json_put(description, "samples", samples_of(compiler->signature));
    hs_json_put(description, "takes_records", json_boolean(is_meant_for_records(compiler->signature)));
    if (json_array_size(json_object_get(*description, "variants")) == 0)
        hs_json_put(description, "example", example_of(compiler));
}
