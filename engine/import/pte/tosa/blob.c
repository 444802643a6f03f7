/* blob.c - reads the blobs of ExecuTorch's TOSA back end into the graph around them. */
#include <inttypes.h>

#include "engine/import/pte/blobs.h"
#include "engine/import/pte/lifter.h"
#include "engine/import/pte/survey.h"
#include "engine/import/pte/tosa/block.h"

enum {
    GRAPH_VERSION,
    GRAPH_REGIONS
};

enum {
    VERSION_MAJOR,
    VERSION_MINOR
};

enum {
    WORK_PER_BYTE = 4 /* a byte of INT4 is two numbers, and a loop's condition is lifted twice */
};

/* Versions before 1.0 number their ops differently. */
static hs_status read_graph(const hs_pte_extent *whole, hs_zone *zone, hs_fb_buffer *out, hs_error *err)
{
    HS_TRY(hs_pte_read(whole, zone, out, err));
    if (!hs_fb_has_identifier(out, "TOSA"))
        return hs_fail(err, HS_UNSUPPORTED, "the blob's graph is not marked TOSA");

    const hs_fb version = hs_fb_table(hs_fb_root(out), GRAPH_VERSION);
    const int64_t major = hs_fb_int(version, VERSION_MAJOR, 4), minor = hs_fb_int(version, VERSION_MINOR, 4);

    HS_TRY(hs_fb_check(out, err));
    if (major != 1)
        return hs_fail(err, HS_UNSUPPORTED,
                       "the blob is of TOSA %" PRId64 ".%" PRId64 ": export it again for TOSA 1.0", major,
                       minor);
    return HS_OK;
}

/* Export gives a tensor of rank 0 one axis. */
static void read_input(hs_tosa_block *block, int arg)
{
    hs_pte_call *c = block->blob->call;
    const hs_fb_text name = hs_fb_string_at(block->inputs, (size_t)arg);
    const hs_tosa_tensor declared = hs_tosa_declaration(block, name);
    const hs_pte_tensor given = hs_pte_tensor_arg(c, arg);
    hs_value *x = given.rank == 0 ? hs_aten_add_axes(c->b, given.value, 0, declared.shape.rank)
                                  : hs_pte_in_memory_order(c->b, &given, &declared.shape);

    if (x->dtype == HS_I64 && declared.dtype == HS_I32)
        x = hs_tosa_within(c->b, x, INT32_MIN, INT32_MAX);
    hs_tosa_store(block, name, x);
    for (int axis = 0; axis < declared.shape.rank; axis++)
        if (declared.shape.dims[axis] == HS_UNKNOWN && !x->constant)
            hs_pte_note_varying(c->lifter, x, axis);
    if (c->b->failed)
        hs_error_prefix(c->b->err, "input %d", arg);
}

static void write_output(hs_tosa_block *block, size_t index)
{
    hs_pte_call *c = block->blob->call;
    const int arg = (int)(block->inputs.count + index);
    const hs_fb_text name = hs_fb_string_at(block->outputs, index);
    const hs_tosa_tensor declared = hs_tosa_declaration(block, name);
    const hs_pte_tensor wanted = hs_pte_declaration(c, arg);
    hs_value *y = hs_tosa_load(block, name);

    hs_pte_write_output(c, arg,
                        wanted.rank == 0 ? hs_emit_reshape(c->b, y, &wanted.sizes)
                                         : hs_pte_from_memory_order(c->b, y, &declared.shape, &wanted));
    if (c->b->failed)
        hs_error_prefix(c->b->err, "output %zu", index);
}

static void translate(hs_pte_call *c, const hs_pte_extent *whole)
{
    hs_tosa_blob blob = {.call = c, .whole = *whole, .work_left = WORK_PER_BYTE * whole->size};
    hs_fb_buffer buffer = {0};
    hs_tosa_block block;

    if (!hs_builder_check(c->b, read_graph(whole, c->zone, &buffer, c->b->err)))
        return;
    blob.regions = hs_fb_tables(hs_fb_root(&buffer), GRAPH_REGIONS);
    hs_tosa_open(&block, &blob, c->b, hs_fb_table_at(blob.regions, 0), 0);
    if (block.inputs.count + block.outputs.count != (size_t)c->arg_count)
        hs_builder_fail(c->b, HS_INVALID,
                        "the blob has %zu input(s) and %zu output(s), but its call has %d arguments",
                        block.inputs.count, block.outputs.count, c->arg_count);
    for (size_t i = 0; i < block.inputs.count && !c->b->failed; i++)
        read_input(&block, (int)i);
    hs_tosa_lift(&block);
    for (size_t i = 0; i < block.outputs.count && !c->b->failed; i++)
        write_output(&block, i);
    hs_buffers_leave_blob(&c->lifter->buffers);
    hs_zone_free(&block.zone);
    hs_pte_blame_damage(c->b, &buffer);
}

static void survey(hs_pte_survey *s, const hs_pte_extent *whole)
{
    hs_fb_buffer buffer = {0};
    size_t left = whole->size;
    hs_error damage;

    if (read_graph(whole, &s->zone, &buffer, &damage) != HS_OK)
        return;

    const hs_fb_vector regions = hs_fb_tables(hs_fb_root(&buffer), GRAPH_REGIONS);

    for (size_t region = 0; region < regions.count; region++) {
        const hs_fb block =
            hs_fb_table_at(hs_fb_tables(hs_fb_table_at(regions, region), HS_TOSA_REGION_BLOCKS), 0);
        const hs_fb_vector operators = hs_fb_tables(block, HS_TOSA_BLOCK_OPERATORS);

        for (size_t i = 0; i < operators.count && left > 0; i++, left--) {
            const uint64_t number = hs_fb_uint(hs_fb_table_at(operators, i), HS_TOSA_OPERATOR_NUMBER, 4);

            if (buffer.is_damaged || hs_tosa_find_op(number))
                continue;
            if (hs_tosa_op_name(number))
                hs_pte_survey_note(s, "%s", hs_tosa_op_name(number));
            else
                hs_pte_survey_note(s, "op %" PRIu64, number);
        }
    }
}

const hs_pte_backend hs_pte_tosa = {.id = "TOSABackend",
                                    .title = "TOSA",
                                    .translate = translate,
                                    .survey = survey,
                                    .list_ops = hs_tosa_list_ops};
