/* scope.h - lifts a function of an ML Program, and keeps what each of its names stands for.
 *
 * A constant is emitted when it is first read. A branch or a loop's body is built in a nested builder, and
 * its names end with it. Errors go to the builder. */
#ifndef HS_IMPORT_PTE_COREML_SCOPE_H
#define HS_IMPORT_PTE_COREML_SCOPE_H

#include "engine/import/pte/coreml/values.h"
#include "engine/import/pte/survey.h"
#include "engine/ir/subgraph.h"

enum {
    HS_MIL_MAX_NESTING = 8
};

typedef struct hs_mil_variable {
    struct hs_mil_variable *next_in_bucket, *older;
    hs_pb name;
    hs_mil_type type;
    hs_pb literal;   /* of a constant */
    hs_value *value; /* NULL for a constant or a state that has not been read, and for what is not a tensor */
    int depth;       /* of the builder whose graph has the value */
    /* Of the dictionary that a classifier gives: its keys, as a value. `value` then has the scores. */
    hs_pb classes;
} hs_mil_variable;

typedef struct hs_mil_scope {
    /* The caller sets these. */
    hs_coreml_model *model;
    hs_builder *root;
    hs_zone *names;
    hs_subgraph **subgraphs;
    /* Gives a state's value at the start of the call. */
    hs_value *(*start_state)(struct hs_mil_scope *scope, const hs_mil_variable *state);
    void *context;

    hs_builder *b; /* the innermost */
    hs_nested_builder *nested[HS_MIL_MAX_NESTING];
    int depth, block_depth;
    hs_mil_variable **buckets, *newest;
    size_t bucket_count;
} hs_mil_scope;

/* Notes each op of the model's function that is not supported. */
void hs_mil_survey(hs_pte_survey *survey, const hs_coreml_model *model);

/* Declares the function's inputs. The caller then gives each its value, apart from the states. */
void hs_mil_open(hs_mil_scope *scope);
/* NULL if there is no such name, and the builder has then failed. */
hs_mil_variable *hs_mil_find(hs_mil_scope *scope, hs_pb name);
/* Lifts the function's body. Its outputs can then be found by name. */
void hs_mil_lift(hs_mil_scope *scope);
/* A tensor or a state in the innermost graph, in the type that the file has it in if it is a constant. */
hs_value *hs_mil_load(hs_mil_scope *scope, hs_mil_variable *variable);

/* Lifts a branch or a part of a loop into `nested`, which must be open, or else into the innermost graph if
 * that is NULL. There is one argument for each of its inputs. */
void hs_mil_lift_block(hs_mil_scope *scope, hs_nested_builder *nested, hs_pb block,
                       hs_value *const *arguments, int argument_count, hs_value **results, int result_count);

#endif
