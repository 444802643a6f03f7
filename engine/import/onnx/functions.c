#include "engine/import/onnx/functions.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "engine/import/onnx/node.h"
#include "engine/import/onnx/schema.h"

static int compare_keys(const void *a, const void *b)
{
    const hs_onnx_function *first = a, *second = b;

    for (size_t i = 0; i < HS_COUNT_OF(first->key); i++) {
        const hs_pb x = first->key[i], y = second->key[i];

        if (x.size != y.size)
            return x.size < y.size ? -1 : 1;
        if (!hs_pb_equal(x, y))
            return memcmp(x.data, y.data, x.size);
    }
    return 0;
}

static hs_onnx_function keyed(hs_pb proto, uint64_t name, uint64_t domain, uint64_t overload)
{
    return (hs_onnx_function){
        .key = {hs_pb_bytes(proto, name), hs_pb_bytes(proto, domain), hs_pb_bytes(proto, overload)},
        .proto = proto};
}

static hs_onnx_function called_by(hs_pb node)
{
    return keyed(node, ONNX_NODE_OP_TYPE, ONNX_NODE_DOMAIN, ONNX_NODE_OVERLOAD);
}

hs_status hs_onnx_read_functions(hs_pb model, hs_zone *zone, hs_onnx_functions *out, hs_error *err)
{
    *out = (hs_onnx_functions){
        .sorted = hs_zone_new(zone, hs_onnx_function, hs_pb_count(model, ONNX_MODEL_FUNCTION))};
    if (!out->sorted)
        return hs_out_of_memory(err);
    for (hs_pb proto; hs_pb_next_bytes(&model, ONNX_MODEL_FUNCTION, &proto);)
        out->sorted[out->count++] =
            keyed(proto, ONNX_FUNCTION_NAME, ONNX_FUNCTION_DOMAIN, ONNX_FUNCTION_OVERLOAD);
    qsort(out->sorted, out->count, sizeof *out->sorted, compare_keys);
    return HS_OK;
}

hs_onnx_function *hs_onnx_find_function(const hs_onnx_functions *functions, hs_pb node)
{
    const hs_onnx_function wanted = called_by(node);

    return bsearch(&wanted, functions->sorted, functions->count, sizeof wanted, compare_keys);
}

hs_pb hs_onnx_node_label(hs_pb node)
{
    hs_pb name = hs_pb_bytes(node, ONNX_NODE_NAME);

    if (name.size == 0)
        hs_pb_next_bytes(&node, ONNX_NODE_OUTPUT, &name);
    return name;
}

enum {
    MOST_LISTED = 256,
    MOST_WITH_A_NODE = 8
};

typedef struct survey {
    const hs_onnx_functions *functions;
    hs_onnx_function missing[MOST_LISTED]; /* each op once, with the first node that uses it */
    int count;
} survey;

static void note_missing(survey *s, hs_pb node)
{
    const hs_onnx_function op = called_by(node);

    for (int i = 0; i < s->count; i++)
        if (compare_keys(&s->missing[i], &op) == 0)
            return;
    if (s->count < MOST_LISTED)
        s->missing[s->count++] = op;
}

static void survey_nodes(survey *s, hs_pb owner, uint64_t field, int depth)
{
    for (hs_pb node; depth <= HS_ONNX_DEEPEST && hs_pb_next_bytes(&owner, field, &node);) {
        const bool is_built_in = hs_onnx_find_op(node);
        hs_onnx_function *function = is_built_in ? NULL : hs_onnx_find_function(s->functions, node);

        if (!is_built_in && !function)
            note_missing(s, node);
        if (function && !function->is_surveyed) {
            function->is_surveyed = true;
            survey_nodes(s, function->proto, ONNX_FUNCTION_NODE, depth + 1);
        }
        for (hs_pb attr; hs_pb_next_bytes(&node, ONNX_NODE_ATTRIBUTE, &attr);)
            survey_nodes(s, hs_pb_bytes(attr, ONNX_ATTRIBUTE_GRAPH), ONNX_GRAPH_NODE, depth + 1);
    }
}

/* For ops that a tool put in the place of the model's own. NULL for any other. */
static const char *advice_on(const hs_onnx_function *op)
{
    const hs_pb type = op->key[0], domain = op->key[1];

    if (hs_pb_is(domain, "com.microsoft.nchwc") || hs_pb_is(domain, "com.ms.internal.nhwc"))
        return "ONNX Runtime saved this graph after laying it out for one machine: serve the original model, "
               "or "
               "save it with graph_optimization_level at ORT_ENABLE_BASIC";
    if (hs_pb_is(domain, "com.microsoft") && hs_pb_is(type, "EPContext"))
        return "ONNX Runtime compiled this graph for one device: serve the original model";
    if (hs_pb_is(domain, "ai.onnx.contrib") || hs_pb_is(domain, "com.microsoft.extensions"))
        return "these steps come from onnxruntime-extensions: serve the model without them, and do them in "
               "the client";
    if (hs_pb_is(domain, "org.pytorch.aten") || hs_pb_is(type, "ATen"))
        return "PyTorch left its own ops in this graph: export it again without the ATen fallback";
    if (hs_pb_is(type, "Tokenizer") || hs_pb_is(type, "StringNormalizer") || hs_pb_is(type, "MurmurHash3"))
        return "text vectorisers are not supported: export the steps after it, and vectorise in the client";
    if (hs_pb_is(type, "DictVectorizer") || hs_pb_is(type, "CastMap"))
        return "map inputs are not supported: fit on a DataFrame, whose columns can be sent as records";
    return NULL;
}

hs_status hs_onnx_refuse_unsupported(hs_pb graph, const hs_onnx_functions *functions, hs_error *err)
{
    survey s = {.functions = functions};

    survey_nodes(&s, graph, ONNX_GRAPH_NODE, 0);
    if (s.count == 0)
        return HS_OK;

    const char *advice = NULL;

    for (int i = 0; i < s.count && !advice; i++)
        advice = advice_on(&s.missing[i]);
    hs_error_set(err, HS_UNSUPPORTED, "%s%sunsupported op%s:", advice ? advice : "",
                 advice ? ". It has the " : "", s.count > 1 ? "s" : "");
    for (int i = 0; i < s.count; i++) {
        const hs_pb type = s.missing[i].key[0], domain = s.missing[i].key[1],
                    label = hs_onnx_node_label(s.missing[i].proto);

        hs_error_append(err, "%s %.*s%s%.*s", i > 0 ? "," : "", HS_PB_TEXT(domain), domain.size ? "." : "",
                        HS_PB_TEXT(type));
        if (s.count <= MOST_WITH_A_NODE)
            hs_error_append(err, " (node \"%.*s\")", HS_PB_TEXT(label));
    }
    return HS_UNSUPPORTED;
}

hs_status hs_onnx_read_opset(hs_pb owner, uint64_t field, int *opset, hs_error *err)
{
    uint64_t version = (uint64_t)*opset;

    for (hs_pb listed; hs_pb_next_bytes(&owner, field, &listed);)
        if (hs_onnx_is_default_domain(hs_pb_bytes(listed, ONNX_OPSET_DOMAIN)))
            version = hs_pb_number(listed, ONNX_OPSET_VERSION, 0);
    if (version < HS_ONNX_OLDEST_OPSET || version > HS_ONNX_NEWEST_OPSET)
        return hs_fail(err, HS_UNSUPPORTED,
                       "the model has opset %" PRIu64 ", and those from %d to %d are supported: "
                       "export it again, or use onnx.version_converter",
                       version, HS_ONNX_OLDEST_OPSET, HS_ONNX_NEWEST_OPSET);
    *opset = (int)version;
    return HS_OK;
}
