#include "api/base/tensor_list.h"

#include <stdlib.h>
#include <string.h>

enum {
    CACHE_LINE = 64,
    LEAST_ALIGNED_BYTES = 1024, /* for less, aligning takes longer than it saves */
};

struct hs_block {
    void *data;
    size_t bytes;
};

hs_status hs_tensor_list_init(hs_tensor_list *list, int count, hs_error *err)
{
    /* One block for both. Not from calloc, which passes over the thread's cache of small blocks. */
    hs_tensor *tensors = reallocarray(NULL, HS_MAX(count, 1), sizeof *list->tensors + sizeof *list->blocks);

    *list = (hs_tensor_list){0};
    if (!tensors)
        return hs_out_of_memory(err);
    *list =
        (hs_tensor_list){.count = count, .tensors = tensors, .blocks = (struct hs_block *)(tensors + count)};
    for (int i = 0; i < count; i++) {
        list->tensors[i] = (hs_tensor){0};
        list->blocks[i] = (struct hs_block){0};
    }
    return HS_OK;
}

static void free_block(struct hs_block *block)
{
    if (block->data)
        hs_memory_give(block->bytes);
    free(block->data);
    block->data = NULL;
}

void hs_tensor_list_free(hs_tensor_list *list)
{
    for (int i = 0; i < list->count; i++)
        free_block(&list->blocks[i]);
    free(list->tensors);
    *list = (hs_tensor_list){0};
}

size_t hs_tensor_list_bytes(const hs_tensor_list *list)
{
    size_t bytes = 0;

    for (int i = 0; i < list->count; i++)
        bytes += list->blocks[i].data ? list->blocks[i].bytes : 0;
    return bytes;
}

static void *allocate(size_t bytes)
{
    void *data;

    if (bytes < LEAST_ALIGNED_BYTES)
        return malloc(bytes);
    return posix_memalign(&data, CACHE_LINE, bytes) == 0 ? data : NULL;
}

static void *place(void *list, int index, size_t bytes)
{
    struct hs_block *block = &((hs_tensor_list *)list)->blocks[index];

    if (block->data && block->bytes >= bytes)
        return block->data;
    free_block(block);
    block->bytes = HS_MAX(bytes, 1);
    if (hs_memory_take(block->bytes) && !(block->data = allocate(block->bytes)))
        hs_memory_give(block->bytes);
    return block->data;
}

hs_status hs_tensor_list_allocate(hs_tensor_list *list, int index, hs_error *err)
{
    hs_tensor *tensor = &list->tensors[index];

    tensor->data = place(list, index, hs_tensor_bytes(tensor));
    return tensor->data ? HS_OK : hs_out_of_memory(err);
}

hs_shape *hs_shapes_of(const hs_tensor *tensors, int count)
{
    hs_shape *shapes = reallocarray(NULL, HS_MAX(count, 1), sizeof *shapes);

    for (int i = 0; shapes && i < count; i++) {
        const hs_shape *shape = &tensors[i].shape;

        memset(&shapes[i], 0, sizeof *shapes);
        shapes[i].rank = shape->rank;
        memcpy(shapes[i].dims, shape->dims, (size_t)shape->rank * sizeof *shape->dims);
    }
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
