/* lifter.h - turns a method's instructions, which read and write memory, into a graph of values.
 *
 * A static view has no instruction: it is only another tensor at the same address. So the lifter keeps a cell
 * for each of the method's values and one for each address, holding what was last written there. A tensor
 * that has not been written reads what its address holds. If the address has not been written either, the
 * tensor is state that persists between calls.
 *
 * A branch or a loop's body is built in a nested builder. Its writes to the cells are logged, and undone when
 * it ends. */
#ifndef HS_IMPORT_PTE_LIFTER_H
#define HS_IMPORT_PTE_LIFTER_H

#include "engine/import/buffers.h"
#include "engine/import/pte/values.h"
#include "engine/ir/subgraph.h"

enum {
    HS_PTE_MAX_NESTING = 16,
    HS_PTE_BLOB_WITNESSES = 256 /* the first ones, near the inputs, show the most */
};

typedef struct hs_pte_cell {
    hs_value *value; /* or NULL */
    int depth;       /* of the nested builder whose graph has the value; 0 for the method's own */
    int holder;      /* of an address: the tensor that is there */
    bool is_lost;    /* it was written, but by a call that gave nothing, or in a body that has ended */
    bool is_state;
} hs_pte_cell;

typedef struct hs_pte_change {
    struct hs_pte_change *next;
    hs_pte_cell *cell;
    hs_pte_cell other; /* what it held before, while the body is open; afterwards, what the body left there */
} hs_pte_change;

/* Some dims of a value in the method's own graph, at least one of which export made dynamic. varying.c uses
 * these to find the inputs' dynamic axes. */
typedef struct hs_pte_witness {
    const hs_value *value; /* or NULL */
    unsigned axes;
} hs_pte_witness;

typedef struct hs_pte_lifter {
    hs_pte_program *program;
    hs_fb_vector values, instructions, operators, delegates;
    hs_zone *names;
    hs_subgraph **subgraphs;
    hs_imported *imported; /* a blob may tell more of the inputs */
    int port_count;        /* of the inputs */

    hs_builder *root, *b; /* the method's, and the innermost */
    hs_nested_builder *nested_builders[HS_PTE_MAX_NESTING];
    hs_pte_change *changes[HS_PTE_MAX_NESTING]; /* a cell is listed once for each depth */
    int depth;
    struct hs_pte_loop *loop; /* the innermost, or NULL */
    int *loop_ends;           /* by instruction: the jump that comes back to it, or 0 */

    hs_pte_cell *cells;   /* the values', then the addresses' */
    bool *is_varying_int; /* by value: an input that the file declares as None */
    /* By value: a dynamic tensor, or a size that is read from one. Those from inside blobs follow. */
    hs_pte_witness *witnesses;
    size_t witness_count;
    struct hs_pte_place *places;
    size_t place_count;

    /* Whether state starts as further inputs of the graph, so that nothing folds and its uses show. */
    bool traces_state;
    hs_mutable_buffers buffers; /* those inputs */
    bool has_buffers;
    /* By value: it has an initial value and no address, so it looked like a constant until it was written.
     * This lasts from one lifting to the next. */
    bool *is_written;
    bool has_new_buffers;  /* this lifting has found some of those */
    int blank_state_count; /* buffers that have no initial value */
    hs_fb_text blank_state_name;
} hs_pte_lifter;

/* cells.c */

hs_status hs_pte_make_cells(hs_pte_lifter *l, hs_error *err);
/* Gives the file's declaration of a value. On failure it fails the builder and returns false. */
bool hs_pte_look_up(hs_pte_lifter *l, int64_t index, hs_pte_declared *out);
/* Whether an instruction, or the caller, has given the value. */
bool hs_pte_is_bound(const hs_pte_lifter *l, int64_t index);
/* A tensor or a number, in the innermost graph. */
hs_value *hs_pte_load(hs_pte_lifter *l, int64_t index);
/* Writes the value and its address. NULL makes it an error to read them. */
void hs_pte_store(hs_pte_lifter *l, int64_t index, hs_value *value);
/* Writes a value that now points at another value's memory. Its own address then holds nothing. */
void hs_pte_alias(hs_pte_lifter *l, int64_t index, hs_value *value);

/* What a buffer inside a blob holds when the call starts. It is state as a mutable buffer is. `name` is for a
 * note about a buffer with no initial value. It may be NULL, and must last until the import ends. */
hs_value *hs_pte_blob_state(hs_pte_lifter *l, const char *name, hs_buffer_start start);

/* Says that a blob shows this axis of a value in the innermost graph to vary. */
void hs_pte_note_varying(hs_pte_lifter *l, const hs_value *value, int axis);

/* Makes an open nested builder the innermost. On failure it fails the builder, enters nothing and returns
 * false. */
bool hs_pte_enter(hs_pte_lifter *l, hs_nested_builder *nested);
/* Undoes the body's writes, and lists them. */
hs_pte_change *hs_pte_leave(hs_pte_lifter *l);
void hs_pte_set_cell(hs_pte_lifter *l, hs_pte_cell *cell, hs_pte_cell content);
/* What a cell holds, in the innermost graph. */
hs_value *hs_pte_cell_value(hs_pte_lifter *l, const hs_pte_cell *cell);

/* instructions.c */

typedef struct hs_pte_instruction {
    int tag;
    hs_fb table;
    hs_fb_vector args;   /* of a call */
    const hs_pte_op *op; /* of a kernel call; otherwise NULL */
} hs_pte_instruction;

hs_pte_instruction hs_pte_instruction_at(const hs_pte_lifter *l, int at);
/* Whether it writes to its first argument, as aten::copy_ does. */
bool hs_pte_is_in_place(const hs_pte_instruction *instruction);
/* Lifts any instruction except a jump. */
void hs_pte_lift_instruction(hs_pte_lifter *l, int at);

/* flow.c */

void hs_pte_lift_all(hs_pte_lifter *l);
/* The translation of et_copy_index, which adds a row to a loop's result. */
hs_value *hs_pte_stack_row(hs_pte_call *c);

#endif
