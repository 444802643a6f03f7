#include "engine/compile/views.h"

#include "engine/kernels/pitch.h"
#include "engine/ops/assemble.h"
#include "engine/ops/axes.h"
#include "engine/ops/strided.h"

enum {
    LEAST_ROW_BYTES = 32, /* shorter rows are faster to copy than to work on where they lie */
    MOST_DEPTH = 128,     /* of the nesting that a Concat looks through, so that the time stays linear */
    SMALL_PART = 16,      /* so small a part must not keep the whole alive for longer */
};

/* A value, with those that only reshape it. */
typedef struct record {
    struct record *parent;
    const hs_value *value;
    size_t offset, pitch; /* in the parent, if that is dense; in elements */
    int first_use, last_use;
    bool is_port, must_be_dense;
} record;

typedef struct finder {
    hs_variant *variant;
    record **record_of; /* by value */
} finder;

static record *record_for(const finder *f, const hs_value *value)
{
    return value && !value->constant ? f->record_of[value->id] : NULL;
}

static size_t width_of(const hs_value *value)
{
    return hs_row_width(&value->shape);
}

static bool has_long_rows(const hs_value *value)
{
    return width_of(value) * hs_dtype_size(value->dtype) >= LEAST_ROW_BYTES;
}

static void start_records(finder *f, record *records)
{
    const hs_graph *graph = f->variant->graph;
    const hs_draft *draft = f->variant->draft;

    for (int i = 0; i < graph->value_count; i++) {
        records[i].value = graph->values[i];
        f->record_of[i] = &records[i];
    }
    for (int i = 0; i < graph->node_count; i++) {
        const hs_node *node = graph->nodes[i];

        if (node->op->traits & HS_OP_VIEW && f->variant->info.nodes[i].step < 0)
            f->record_of[node->outputs[0]->id] = f->record_of[node->inputs[0]->id];
    }
    for (int i = 0; i < graph->input_count; i++)
        f->record_of[graph->inputs[i]->id]->is_port = true;
    for (int i = 0; i < graph->output_count; i++)
        f->record_of[graph->outputs[i]->id]->is_port = true;
    for (int i = 0; i < draft->step_count; i++) {
        const hs_call *call = &draft->steps[i].call;

        for (int k = 0; k < call->input_count + call->output_count; k++) {
            record *operand = record_for(f, draft->steps[i].operands[k]);

            if (operand)
                *(k < call->input_count ? &operand->last_use : &operand->first_use) = i;
        }
    }
}

/* Whether the value's rows are those of its record. A view may have changed them, or the type. */
static bool keeps_rows(const record *r, const hs_value *value)
{
    return width_of(value) == width_of(r->value) && value->dtype == r->value->dtype;
}

static void note_pitches(const finder *f, const hs_draft_step *step)
{
    const int inputs = step->call.input_count;

    for (int i = 0; i < inputs + step->call.output_count; i++) {
        record *operand = record_for(f, step->operands[i]);
        const bool takes_pitch =
            i < inputs ? step->pitched_inputs & HS_BIT(HS_MIN(i, 31)) : i == inputs && step->pitched_output;

        if (operand && !(takes_pitch && keeps_rows(operand, step->operands[i])))
            operand->must_be_dense = true;
    }
}

/* Slices */

/* The number of leading axes of the part on which it does not follow on from one index to the next. */
static int broken_axes(const hs_shape *part, const hs_strides *strides, int end, ptrdiff_t step)
{
    for (; end > 0 && (part->dims[end - 1] == 1 || strides->at[end - 1] == step); end--)
        step *= part->dims[end - 1];
    return end;
}

/* All later steps have been noted. */
static bool view_slice(const finder *f, const hs_draft_step *step)
{
    const hs_value *x = step->operands[0], *y = step->operands[step->call.input_count];
    record *whole = record_for(f, x), *part = record_for(f, y);
    const int last = y->shape.rank - 1;
    hs_strides strides;

    if (!whole || part->is_port || x->dtype != whole->value->dtype ||
        (hs_value_bytes(y) < hs_value_bytes(x) / SMALL_PART && part->last_use > whole->last_use))
        return false;
    hs_op_slice.source_strides(&step->call, &strides);

    const bool is_run = broken_axes(&y->shape, &strides, last + 1, 1) == 0;

    if (!is_run && (part->must_be_dense || !has_long_rows(y) || strides.at[last] != 1 ||
                    hs_span(&y->shape, 0, last) != hs_span(&x->shape, 0, last) ||
                    broken_axes(&y->shape, &strides, last, (ptrdiff_t)width_of(x)) != 0))
        return false;
    whole->must_be_dense |= is_run || !keeps_rows(whole, x);
    part->parent = whole;
    part->offset = (size_t)strides.offset;
    part->pitch = is_run ? 0 : width_of(x);
    return true;
}

/* Concat */

/* Where a value lies in its root. Without a root, it is not known. */
static record locate(const finder *f, const hs_value *value)
{
    record at = {.parent = record_for(f, value)};

    for (int depth = 0; at.parent && at.parent->parent; depth++) {
        at.offset += at.parent->offset;
        at.pitch = at.parent->pitch ? at.parent->pitch : at.pitch;
        at.parent = depth < MOST_DEPTH ? at.parent->parent : NULL;
    }
    return at;
}

/* How many pieces from `first` on make up the whole of `root`, lying as they will in the result; or 0. */
static int count_pieces_of(const finder *f, const hs_draft_step *step, int first, const record *root,
                           size_t rows)
{
    const size_t total = hs_shape_count(&root->value->shape);
    size_t done = 0;
    int end = first;

    for (; end < step->call.input_count && done * rows < total; end++) {
        const hs_value *piece = step->operands[end];
        const record at = locate(f, piece);
        const size_t pitch = at.pitch ? at.pitch : width_of(piece);

        if (at.parent != root || at.offset != done || piece->dtype != root->value->dtype ||
            (rows > 1 ? pitch != width_of(root->value) : at.pitch != 0))
            return 0;
        done += hs_shape_count(&piece->shape) / rows;
    }
    return done * rows == total && (rows == 1 || done == width_of(root->value)) ? end - first : 0;
}

/* When the last of the largest pieces is made. */
static int main_piece_time(const finder *f, const hs_draft_step *step)
{
    const hs_value *largest = step->operands[0];

    for (int i = 1; i < step->call.input_count; i++)
        if (hs_value_bytes(step->operands[i]) > hs_value_bytes(largest))
            largest = step->operands[i];
    return record_for(f, largest) ? record_for(f, largest)->first_use : 0;
}

/* Gives whether every piece is now in place. */
static bool view_pieces(const finder *f, const hs_draft_step *step)
{
    const hs_value *y = step->operands[step->call.input_count];
    const int axis = hs_call_axis(&step->call), main_time = main_piece_time(f, step);
    const size_t rows = hs_span(&y->shape, 0, axis);
    record *whole = record_for(f, y);
    size_t offset = 0;
    int placed = 0;

    if (rows == 0 || (rows > 1 && axis != y->shape.rank - 1))
        return false;
    for (int i = 0; i < step->call.input_count;) {
        record *root = locate(f, step->operands[i]).parent;
        const bool may_move =
            root && root != whole && !root->is_port && hs_value_bytes(root->value) > 0 &&
            (rows == 1 || (!root->must_be_dense && has_long_rows(root->value))) &&
            (hs_value_bytes(root->value) >= hs_value_bytes(y) / SMALL_PART || root->first_use >= main_time);
        const int count = may_move ? count_pieces_of(f, step, i, root, rows) : 0;

        if (count > 0) {
            root->parent = whole;
            root->offset = offset;
            root->pitch = rows > 1 ? width_of(y) : 0;
            whole->first_use = HS_MIN(whole->first_use, root->first_use);
            whole->must_be_dense |= rows == 1;
        }
        placed += count;
        for (const int end = i + HS_MAX(count, 1); i < end; i++)
            offset += hs_shape_count(&step->operands[i]->shape) / rows;
    }
    return placed == step->call.input_count;
}

/* The results */

/* Makes the root the parent of the record, and of all between them. */
static void flatten(record *r)
{
    record *root = r;
    size_t offset = 0, pitch = 0;

    for (; root->parent; root = root->parent) {
        offset += root->offset;
        pitch = root->pitch ? root->pitch : pitch;
    }
    for (record *next; r != root; r = next) {
        const size_t own = r->offset;

        next = r->parent;
        r->parent = root;
        r->offset = offset;
        r->pitch = r->pitch ? pitch : 0;
        offset -= own;
    }
}

static hs_status do_nothing(const hs_call *call, hs_error *err)
{
    (void)call;
    (void)err;
    return HS_OK;
}

static const hs_kernel idle_kernel = {.name = "view", .params_size = 0, .run = do_nothing};

static bool is_on_engine(const hs_draft_step *step, const hs_op *op)
{
    return step->kernel && step->call.op == op;
}

hs_status hs_find_views(hs_variant *variant, hs_zone *temporary, hs_view *views, hs_error *err)
{
    const size_t count = (size_t)variant->graph->value_count;
    hs_draft_step *steps = variant->draft->steps;
    record *records = hs_zone_new(temporary, record, count);
    finder f = {.variant = variant, .record_of = hs_zone_new(temporary, record *, count)};

    if (!records || !f.record_of)
        return hs_out_of_memory(err);
    start_records(&f, records);
    for (int i = variant->draft->step_count - 1; i >= 0; i--) {
        if (is_on_engine(&steps[i], &hs_op_slice) && view_slice(&f, &steps[i]))
            steps[i].kernel = &idle_kernel;
        else
            note_pitches(&f, &steps[i]);
    }
    for (int i = 0; i < variant->draft->step_count; i++)
        if (is_on_engine(&steps[i], &hs_op_concat) && steps[i].kernel == &hs_kernel_concat &&
            view_pieces(&f, &steps[i]))
            steps[i].kernel = &idle_kernel;
    for (int i = 0; i < variant->info.node_count; i++) {
        hs_node_info *info = (hs_node_info *)&variant->info.nodes[i];

        if (info->step >= 0 && steps[info->step].kernel == &idle_kernel)
            info->kernel = idle_kernel.name;
    }
    for (size_t i = 0; i < count; i++) {
        record *r = f.record_of[i];

        flatten(r);
        views[i] = (hs_view){.root = (r->parent ? r->parent : r)->value->id,
                             .offset = r->offset * hs_dtype_size(r->value->dtype),
                             .pitch = r->pitch};
    }
    return HS_OK;
}
