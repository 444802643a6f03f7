#include "engine/compile/seal.h"

#include <string.h>

#include "engine/base/budget.h"
#include "engine/base/hash.h"
#include "engine/compile/work.h"

typedef struct shared {
    const void *data;
    size_t size;
} shared;

typedef struct sealer {
    hs_variant *variant;
    shared *table; /* open addressing; it never fills */
    size_t capacity;
    hs_tensor *tensors; /* room for any step's operands */
    bool *is_read;      /* by value */
    bool failed;
} sealer;

static uint64_t hash_of(const char *data, size_t size)
{
    uint64_t hash = size, word;
    size_t at = 0;

    for (; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, data + at, sizeof word);
        hash = hs_hash_word(hash, word);
    }
    return hs_hash_bytes(hash, data + at, size - at);
}

/* The variant's one copy of these bytes. Padding that differs costs only a second copy. */
static const void *share(sealer *s, const void *data, size_t size)
{
    size_t at = hash_of(data, size) % s->capacity;

    for (; s->table[at].data; at = (at + 1) % s->capacity)
        if (s->table[at].size == size && (size == 0 || memcmp(s->table[at].data, data, size) == 0))
            return s->table[at].data;
    s->table[at] = (shared){.data = hs_zone_copy(&s->variant->zone, data, size), .size = size};
    s->failed |= !s->table[at].data;
    return s->table[at].data;
}

static const char *share_text(sealer *s, const char *text)
{
    return text ? share(s, text, strlen(text)) : NULL;
}

/* `to` is zeroed. */
static void copy_shape(hs_shape *to, const hs_shape *from)
{
    to->rank = from->rank;
    memcpy(to->dims, from->dims, (size_t)from->rank * sizeof *from->dims);
}

static const hs_step_plan *share_plan(sealer *s, const hs_draft_step *draft)
{
    const hs_call *call = &draft->call;
    const size_t count = (size_t)call->input_count + (size_t)call->output_count;
    hs_step_plan plan;

    memset(s->tensors, 0, count * sizeof *s->tensors);
    for (size_t i = 0; i < count; i++) {
        s->tensors[i].dtype = call->in[i].dtype;
        copy_shape(&s->tensors[i].shape, &call->in[i].shape);
    }
    memset(&plan, 0, sizeof plan);
    plan.call.op = draft->node->op;
    plan.call.input_count = call->input_count;
    plan.call.output_count = call->output_count;
    plan.call.in = share(s, s->tensors, count * sizeof *s->tensors);
    plan.call.isa = call->isa;
    plan.call.narrow_weights = call->narrow_weights;
    plan.kernel = draft->kernel;
    plan.backend = draft->backend;
    plan.scratch_bytes = draft->needs.scratch_bytes;
    if (call->pitches)
        plan.call.pitches = share(s, call->pitches, count * sizeof *call->pitches);
    if (draft->kernel) {
        plan.call.attrs = share(s, call->attrs, call->op->attrs_size);
        plan.call.params = share(s, call->params, draft->kernel->params_size);
    }
    return share(s, &plan, sizeof plan);
}

static void seal_step(sealer *s, const hs_draft_step *draft, hs_place *places, hs_step *out)
{
    for (int i = 0; i < draft->call.input_count + draft->call.output_count; i++) {
        places[i] = draft->places[i];
        if (places[i].kind == HS_FIXED)
            places[i].data = draft->call.in[i].data;
        if (draft->operands[i])
            s->is_read[draft->operands[i]->id] = true;
    }
    *out = (hs_step){.plan = share_plan(s, draft),
                     .name = draft->node->name,
                     .places = places,
                     .scratch_at = draft->scratch_at,
                     .program = draft->program};
}

static void seal_node(sealer *s, const hs_node_info *draft, hs_node_info *out)
{
    hs_shape shape;

    memset(&shape, 0, sizeof shape);
    copy_shape(&shape, draft->shape);
    *out = *draft;
    out->fused = share_text(s, draft->fused);
    out->reason = share_text(s, draft->reason);
    out->shape = share(s, &shape, sizeof shape);
}

static void add_work(const hs_node *node, hs_step *step)
{
    step->multiply_adds += (float)hs_node_multiply_adds(node);
    step->is_integer |= hs_node_multiplies_bytes(node);
}

/* Holds the graph's constants that are marked, or all if `marks` is NULL. */
static void hold_constants(sealer *s, const hs_graph *graph, const bool *marks)
{
    hs_variant *variant = s->variant;
    size_t count = variant->constant_count;

    for (int i = 0; i < graph->value_count; i++)
        count += graph->values[i]->constant && (!marks || marks[i]);

    hs_constant **constants = hs_counted_grow(variant->constants, count, sizeof *constants);

    s->failed |= !constants;
    if (!constants)
        return;
    variant->constants = constants;
    for (int i = 0; i < graph->value_count; i++)
        if (graph->values[i]->constant && (!marks || marks[i]))
            constants[variant->constant_count++] = hs_constant_retain(graph->values[i]->constant);
}

/* Its records, its programs, and the constants that were folded for it alone. */
static void count_bytes(hs_variant *variant)
{
    variant->record_bytes = sizeof *variant + variant->zone.bytes + variant->program_bytes +
                            (size_t)variant->step_count * sizeof *variant->steps +
                            (size_t)variant->info.node_count * sizeof *variant->nodes +
                            variant->constant_count * sizeof *variant->constants;
    variant->own_bytes = variant->record_bytes;
    for (size_t i = 0; i < variant->constant_count; i++)
        variant->own_bytes += hs_constant_bytes_if_own(variant->constants[i]);
}

hs_status hs_seal(hs_variant *variant, hs_error *err)
{
    hs_draft *draft = variant->draft;
    const size_t steps = (size_t)draft->step_count, nodes = (size_t)variant->info.node_count,
                 most_shared = 5 * steps + 3 * nodes;
    sealer s = {.variant = variant,
                .table = hs_zone_new(&draft->zone, shared, most_shared + most_shared / 4 + 1),
                .capacity = most_shared + most_shared / 4 + 1,
                .tensors = hs_zone_new(&draft->zone, hs_tensor, (size_t)variant->most_operands),
                .is_read = hs_zone_new(&draft->zone, bool, (size_t)variant->graph->value_count)};
    size_t operands = 0;

    for (size_t i = 0; i < steps; i++)
        operands += (size_t)draft->steps[i].call.input_count + (size_t)draft->steps[i].call.output_count;

    hs_place *places = hs_zone_new(&variant->zone, hs_place, operands);

    variant->steps = hs_counted_array(steps, sizeof *variant->steps);
    variant->nodes = hs_counted_array(nodes, sizeof *variant->nodes);
    if (!s.table || !s.tensors || !s.is_read || !places || !variant->steps || !variant->nodes)
        return hs_out_of_memory(err);
    for (size_t i = 0; i < steps; i++) {
        seal_step(&s, &draft->steps[i], places, &variant->steps[i]);
        places += draft->steps[i].call.input_count + draft->steps[i].call.output_count;
        if (draft->steps[i].narrowed)
            hold_constants(&s, draft->steps[i].narrowed, NULL);
    }
    for (size_t i = 0; i < nodes; i++) {
        seal_node(&s, &variant->info.nodes[i], &variant->nodes[i]);
        if (variant->nodes[i].step >= 0)
            add_work(variant->graph->nodes[i], &variant->steps[variant->nodes[i].step]);
    }
    /* Which constants a program reads is not known here. */
    hold_constants(&s, variant->graph, variant->backends_used ? NULL : s.is_read);
    if (s.failed)
        return hs_out_of_memory(err);
    for (size_t i = 0; i < steps; i++) {
        variant->program_bytes += draft->steps[i].needs.held_bytes;
        draft->steps[i].needs.held_bytes = 0;
        draft->steps[i].backend = NULL;
    }
    variant->info.nodes = variant->nodes;
    variant->step_count = variant->info.step_count = draft->step_count;
    count_bytes(variant);
    return HS_OK;
}
