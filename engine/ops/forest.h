/* forest.h - the op that walks an ensemble of trees, and the form that the trees have for it.
 *
 * A row's features first become unsigned keys, one for each slot. Every test is then "is this slot's key
 * above the bound?", or for a category "is this key's bit set?", and its answer is added to the place of the
 * first child. A leaf leads to itself, so a walk may take more steps than it needs. Scores are summed in
 * FP64, in the order of the trees, so a row's answer does not depend on the rows beside it. */
#ifndef HS_OPS_FOREST_H
#define HS_OPS_FOREST_H

#include "engine/ops/ensemble.h"

enum {
    /* Keys lie [slot][lane], for groups of this many rows. */
    HS_FOREST_LANES = 16,
    /* Two siblings take six words: their bounds, their slots and their first children. A node's place is the
     * index of its bound. */
    HS_BOUND_WORD = 0,
    HS_SLOT_WORD = 2, /* times HS_FOREST_LANES */
    HS_CHILD_WORD = 4,
    HS_PAIR_WORDS = 6,
    /* A walk takes this many steps, or its tree's depth, before it looks whether it has arrived. */
    HS_FOREST_BLIND_STEPS = 8,
};

typedef enum hs_slot_kind {
    HS_SLOT_OF_LEAVES, /* slot 0. Its key is 0, and a leaf's bound is the index of its first ballot */
    HS_SLOT_NAN_LOW,
    HS_SLOT_NAN_HIGH,
    HS_SLOT_CATEGORY, /* these come last. A node's bound is where its set starts among the bits */
} hs_slot_kind;

enum {
    HS_KEY_OF_NAN_CATEGORY,
    HS_KEY_OF_OTHER_CATEGORY,
    HS_KEY_OF_FIRST_CATEGORY
};

typedef struct hs_slot {
    hs_slot_kind kind;
    uint32_t feature;
    uint32_t first, count; /* among the marks: its categories, or the thresholds of an FP64 feature */
} hs_slot;

typedef struct hs_root {
    uint32_t place, depth;
    uint32_t first_split, leaves; /* `leaves` is 0 unless the tree is small, and so has splits */
    uint32_t first_word, words, first_ballot, ballots; /* those that no earlier tree has */
} hs_root;

/* A small tree is also listed, parents first, with its leaves numbered from the left. A row starts at leaf 0.
 * It has reached a split if it is at that split's first leaf, and then may move to the first of its second
 * child. */
typedef struct hs_split {
    uint32_t slot, bound, first_leaf, second_leaf;
    uint32_t
        ballot; /* the first of the leaf that has this entry's number; the last entry holds nothing else */
} hs_split;

/* A vote. A leaf that has none has one for the target past the last. */
typedef struct hs_ballot {
    double weight;
    uint32_t target, is_last;
} hs_ballot;

/* The start of the op's second input, a UINT64 constant. The parts follow it in this order. */
typedef struct hs_forest_sizes {
    size_t targets, marks, ballots, slots, trees, splits, words, bit_words;
    size_t first_category_slot;
    hs_aggregate aggregate;
} hs_forest_sizes;

typedef struct hs_forest {
    hs_forest_sizes count;
    double *bases, *marks;
    hs_ballot *ballots;
    hs_slot *slots;
    hs_root *roots;
    hs_split *splits;
    uint32_t *words, *bits;
} hs_forest;

typedef struct hs_forest_attrs {
    hs_dtype result;
    int64_t targets, slots;
    int64_t most_steps, least_steps; /* for one row */
    bool adds;                       /* the votes are summed or averaged */
} hs_forest_attrs;

/* FP32 or FP64 x [rows, features], and the forest. */
extern const hs_op hs_op_forest;

size_t hs_forest_bytes(const hs_forest_sizes *count);
hs_forest hs_forest_open(void *data);

/* Above 0 and below UINT32_MAX, in the order of the numbers. */
uint32_t hs_key_of_float(float x);
/* The same for an FP64 feature, as far as the slot's thresholds can tell. */
uint32_t hs_key_of_double(const hs_forest *forest, const hs_slot *slot, double x);
uint32_t hs_key_of_category(const hs_forest *forest, const hs_slot *slot, double x);
/* Writes the keys of up to HS_FOREST_LANES rows of x. */
void hs_forest_keys(const hs_forest *forest, const hs_tensor *x, size_t row, size_t count, uint32_t *keys);
/* Walks one tree, and counts its leaf's votes. An extreme must start as NaN. */
void hs_forest_add_tree(const hs_forest *forest, const hs_root *root, const uint32_t *keys, double *totals);
/* Turns one row's totals into its scores. */
void hs_forest_finish(const hs_forest *forest, const double *totals, const hs_tensor *y, size_t row);

#endif
