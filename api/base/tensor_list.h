/* tensor_list.h - the inputs or the outputs of one run.
 *
 * Ownership: a list owns the storage that it gave to its tensors, which counts against the memory budget. Any
 * other `data` is borrowed. Threads:   one at a time. */
#ifndef HS_API_TENSOR_LIST_H
#define HS_API_TENSOR_LIST_H

#include "api/signature.h"

typedef struct hs_tensor_list {
    int count;
    hs_tensor *tensors;
    struct hs_block *blocks;
} hs_tensor_list;

/* The tensors start with no type. The list needs hs_tensor_list_free even if this fails. */
hs_status hs_tensor_list_init(hs_tensor_list *list, int count, hs_error *err);
void hs_tensor_list_free(hs_tensor_list *list);
/* Of the storage that it owns. */
size_t hs_tensor_list_bytes(const hs_tensor_list *list);

/* Gives the tensor, whose type and shape are set, storage of its own. */
hs_status hs_tensor_list_allocate(hs_tensor_list *list, int index, hs_error *err);
/* The shapes side by side, for the caller to free; NULL if there is no memory. Equal shapes have equal bytes.
 */
hs_shape *hs_shapes_of(const hs_tensor *tensors, int count);
/* For a run from one list into another. A second run reuses the outputs' storage. */
hs_run_args hs_run_args_between(const hs_tensor_list *inputs, hs_tensor_list *outputs);

/* tensor[index], in the same storage. The rank must be at least 1. */
hs_tensor hs_tensor_row(const hs_tensor *tensor, size_t index);

#endif
