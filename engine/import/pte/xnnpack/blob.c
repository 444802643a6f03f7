/* blob.c - reads the blobs of ExecuTorch's XNNPACK back end into the graph around them. */
#include "engine/import/pte/xnnpack/blob.h"

#include <inttypes.h>
#include <math.h>

#include "engine/import/pte/blobs.h"

enum {
    GRAPH_NODES = 1
};

enum {
    NODE_TAG,
    NODE_FIELDS,
    NODE_BOUNDS = 3
};

static hs_status read_graph(hs_xnn_blob *blob, const hs_pte_extent *whole, hs_fb_buffer *buffer,
                            hs_error *err)
{
    HS_TRY(hs_pte_split_blob(whole, "XH00", &blob->flatbuffer, &blob->constants, err));
    HS_TRY(hs_pte_read(&blob->flatbuffer, blob->call->zone, buffer, err));
    if (!hs_fb_has_identifier(buffer, "XN00") && !hs_fb_has_identifier(buffer, "XN01"))
        return hs_fail(err, HS_UNSUPPORTED, "the blob's graph is marked neither XN00 nor XN01");
    blob->graph = hs_fb_root(buffer);
    return HS_OK;
}

static void translate_kind(hs_xnn_blob *blob, const hs_xnn_kind *kind, hs_fb node)
{
    const hs_fb bounds = hs_fb_table(node, NODE_BOUNDS);
    hs_xnn_node n = {.blob = blob,
                     .b = blob->b,
                     .fields = hs_fb_table(node, NODE_FIELDS),
                     .code = kind->code,
                     .low = -INFINITY,
                     .high = INFINITY};

    if (hs_fb_is_present(bounds)) {
        n.low = hs_fb_float(bounds, 0);
        n.high = hs_fb_float(bounds, 1);
    }
    n.flags = (unsigned)hs_xnn_field(&n, kind->output_slot + 1);
    n.output = hs_xnn_declared(&n, kind->output_slot);
    if (n.flags & ~kind->flags)
        hs_builder_fail(n.b, HS_UNSUPPORTED, "its flags 0x%x are not supported", n.flags & ~kind->flags);
    if (isnan(n.low) || isnan(n.high))
        hs_builder_fail(n.b, HS_INVALID, "a bound of its output is NaN");
    if (!n.b->failed)
        hs_xnn_store(&n, n.output, kind->translate(&n));
}

static void translate_nodes(hs_xnn_blob *blob)
{
    const hs_fb_vector nodes = hs_fb_tables(blob->graph, GRAPH_NODES);
    hs_builder *b = blob->b;

    for (size_t i = 0; i < nodes.count && !b->failed; i++) {
        const hs_fb node = hs_fb_table_at(nodes, i);
        const uint64_t tag = hs_fb_uint(node, NODE_TAG, 1);
        const hs_xnn_kind *kind = hs_xnn_find_kind(tag);

        if (!kind) {
            hs_builder_fail(b, HS_UNSUPPORTED, "node %zu is of kind %" PRIu64 ", which is not supported", i,
                            tag);
            return;
        }
        translate_kind(blob, kind, node);
        if (b->failed)
            hs_error_prefix(b->err, "node %zu (%s)", i, kind->name);
    }
}

static void translate(hs_pte_call *c, const hs_pte_extent *whole)
{
    hs_builder *b = c->b;
    hs_xnn_blob blob = {.call = c, .b = b, .placeholder = {.dtype = HS_F32, .held.values = &b->placeholder}};
    hs_fb_buffer buffer = {0};

    if (!hs_builder_check(b, read_graph(&blob, whole, &buffer, b->err)))
        return;
    hs_xnn_read_values(&blob);
    translate_nodes(&blob);
    hs_xnn_write_outputs(&blob);
    hs_pte_blame_damage(b, &buffer);
}

const hs_pte_backend hs_pte_xnnpack = {.id = "XnnpackBackend", .title = "XNNPACK", .translate = translate};
