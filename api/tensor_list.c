#include "api/tensor_list.h"

#include <stdlib.h>
#include <string.h>

enum {
    CACHE_LINE = 64,
};

struct hs_block {
    void *data;
    size_t bytes;
};

hs_status hs_tensor_list_init(hs_tensor_list *list, int count, hs_error *err)
{
    *list = (hs_tensor_list){
        .tensors = calloc(HS_MAX(count, 1), sizeof *list->tensors),
        .blocks = calloc(HS_MAX(count, 1), sizeof *list->blocks),
    };
    if (!list->tensors || !list->blocks)
        return hs_out_of_memory(err);
    list->count = count;
    return HS_OK;
}

void hs_tensor_list_free(hs_tensor_list *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->blocks[i].data);
    free(list->blocks);
    free(list->tensors);
    *list = (hs_tensor_list){0};
}

static void *place(void *list, int index, size_t bytes)
{
    struct hs_block *block = &((hs_tensor_list *)list)->blocks[index];

    if (!block->data || block->bytes < bytes) {
        free(block->data);
        block->bytes = HS_MAX(bytes, 1);
        if (posix_memalign(&block->data, CACHE_LINE, block->bytes) != 0)
            block->data = NULL;
    }
    return block->data;
}

hs_status hs_tensor_list_allocate(hs_tensor_list *list, int index, hs_error *err)
{
    hs_tensor *tensor = &list->tensors[index];

    tensor->data = place(list, index, hs_tensor_bytes(tensor));
    return tensor->data ? HS_OK : hs_out_of_memory(err);
}

hs_shape *hs_tensor_list_shapes(const hs_tensor_list *list)
{
    hs_shape *shapes = calloc(HS_MAX(list->count, 1), sizeof *shapes);

    for (int i = 0; shapes && i < list->count; i++)
        shapes[i] = list->tensors[i].shape;
    return shapes;
}

hs_run_args hs_run_args_between(const hs_tensor_list *inputs, hs_tensor_list *outputs)
{
    return (hs_run_args){
        .inputs = inputs->tensors,
        .outputs = outputs->tensors,
        .place_output = place,
        .context = outputs,
    };
}

hs_tensor hs_tensor_row(const hs_tensor *tensor, size_t index)
{
    hs_tensor row = {.dtype = tensor->dtype, .shape.rank = tensor->shape.rank - 1};

    memcpy(row.shape.dims, tensor->shape.dims + 1, (size_t)row.shape.rank * sizeof *row.shape.dims);
    row.data = (char *)tensor->data + index * hs_tensor_bytes(&row);
    return row;
}
