/* tensor_list.h - the inputs or the outputs of one run.
 *
 * Ownership: a list owns the storage that it allocated for its tensors, and that storage counts against the
 *            memory budget. Any other `data` is borrowed.
 * Threads:   one thread at a time. */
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
/* Returns the size of the storage that the list owns. */
size_t hs_tensor_list_bytes(const hs_tensor_list *list);

/* Allocates storage for one tensor, whose type and shape must already be set. */
hs_status hs_tensor_list_allocate(hs_tensor_list *list, int index, hs_error *err);
/* Copies the tensors' shapes into an array that the caller frees, or returns NULL if there is no memory.
 * Equal shapes have equal bytes, so the array can be used as a key. */
hs_shape *hs_shapes_of(const hs_tensor *tensors, int count);
/* Returns the arguments for a run that reads one list and writes another. A second run reuses the outputs'
 * storage. */
hs_run_args hs_run_args_between(const hs_tensor_list *inputs, hs_tensor_list *outputs);

/* Returns tensor[index] as a view of the same storage. The rank must be at least 1. */
hs_tensor hs_tensor_row(const hs_tensor *tensor, size_t index);

#endif
