#include "delegates/vulkan/weights.h"

#include <stdlib.h>
#include <string.h>

#include "delegates/vulkan/commands.h"
#include "delegates/vulkan/shaders.h"

enum {
    LEAST_CHUNK_BYTES = 1 << 20,
    USUAL_CHUNK_BYTES = 64 << 20
};

/* It has no padding, so memcmp compares it. */
typedef struct form {
    uint64_t constants[HS_VK_MOST_STACKED], count, dtype;
    hs_vk_layout layout;
} form;

typedef struct hs_vk_chunk {
    struct hs_vk_chunk *next;
    hs_vk_buffer buffer;
    hs_vk_weight *weights; /* in order of offset */
} chunk;

struct hs_vk_weight {
    hs_vk_weight *next;
    chunk *chunk;
    size_t offset, bytes, users;
    form form;
    hs_vk_encoding encoding;
};

/* Chunks */

static bool take_first_gap(const hs_delegate_device *device, chunk *from, hs_vk_weight *weight)
{
    size_t offset = 0;

    for (hs_vk_weight **link = &from->weights;; link = &(*link)->next) {
        if (offset + weight->bytes <= (*link ? (*link)->offset : from->buffer.bytes)) {
            weight->next = *link;
            weight->chunk = from;
            weight->offset = offset;
            *link = weight;
            return true;
        }
        if (!*link)
            return false;
        offset = hs_vk_aligned(device, (*link)->offset + (*link)->bytes);
    }
}

static hs_status find_room(hs_vk_weights *all, hs_vk_weight *weight, hs_error *err)
{
    hs_delegate_device *device = all->device;

    pthread_mutex_lock(&all->lock);

    /* Chunks double, so that a small model holds little and a large one makes few allocations. */
    const size_t usual = MIN(MAX(all->held_bytes, LEAST_CHUNK_BYTES), USUAL_CHUNK_BYTES);

    for (chunk *each = all->chunks; each && !take_first_gap(device, each, weight);)
        each = each->next;
    pthread_mutex_unlock(&all->lock);
    if (weight->chunk)
        return HS_OK;

    hs_vk_buffer buffer = {0};

    HS_TRY(hs_vk_buffer_reserve(device, &buffer, HS_VK_ON_DEVICE, MAX(weight->bytes, usual), err));
    weight->chunk = malloc(sizeof *weight->chunk);
    if (!weight->chunk) {
        hs_vk_buffer_free(device, &buffer);
        return hs_vk_out_of_memory(device, err);
    }
    pthread_mutex_lock(&all->lock);
    *weight->chunk = (chunk){.next = all->chunks, .buffer = buffer, .weights = weight};
    all->chunks = weight->chunk;
    all->held_bytes += buffer.bytes;
    pthread_mutex_unlock(&all->lock);
    return HS_OK;
}

static void give_back(hs_vk_weights *all, hs_vk_weight *weight)
{
    chunk *home = weight->chunk, **chunk_link = &all->chunks;
    hs_vk_weight **link = &home->weights;

    while (*link != weight)
        link = &(*link)->next;
    *link = weight->next;
    free(weight);
    if (home->weights)
        return;
    while (*chunk_link != home)
        chunk_link = &(*chunk_link)->next;
    *chunk_link = home->next;
    all->held_bytes -= home->buffer.bytes;
    hs_vk_buffer_free(all->device, &home->buffer);
    free(home);
}

/* Uploading */

static hs_status copy_from_staging(hs_vk_weights *all, const hs_vk_weight *weight, hs_vk_commands *commands,
                                   hs_error *err)
{
    hs_delegate_device *device = all->device;

    HS_TRY(hs_vk_commands_begin(device, commands, err));
    vkCmdCopyBuffer(commands->buffer, all->staging.handle, weight->chunk->buffer.handle, 1,
                    &(VkBufferCopy){0, weight->offset, weight->bytes});
    hs_vk_record_barrier(commands, HS_VK_COPIES, HS_VK_SHADERS);
    HS_TRY(hs_vk_commands_end(device, commands, err));
    return hs_vk_commands_run(device, commands, 0, &device->queues[device->queue_count - 1], err);
}

static hs_status upload(hs_vk_weights *all, const hs_vk_weight *weight, const hs_vk_source *sources,
                        hs_error *err)
{
    char *mapped = weight->chunk->buffer.mapped;
    const size_t each = weight->bytes / weight->form.count;

    if (!mapped)
        HS_TRY(hs_vk_buffer_reserve(all->device, &all->staging, HS_VK_ON_HOST, weight->bytes, err));
    for (size_t i = 0; i < weight->form.count; i++)
        HS_TRY(hs_vk_encode(all->device, &sources[i], &weight->form.layout,
                            (int32_t *)((mapped ? mapped + weight->offset : all->staging.mapped) + i * each),
                            err));
    if (mapped)
        return HS_OK;

    hs_vk_commands commands = {0};
    const hs_status status = copy_from_staging(all, weight, &commands, err);

    hs_vk_commands_free(all->device, &commands);
    return status;
}

void hs_vk_uploads_end(hs_vk_weights *all)
{
    hs_vk_buffer_free(all->device, &all->staging);
}

/* Sharing */

static hs_vk_weight *find(const hs_vk_weights *all, const form *wanted)
{
    for (const chunk *each = all->chunks; each; each = each->next)
        for (hs_vk_weight *weight = each->weights; weight; weight = weight->next)
            if (memcmp(&weight->form, wanted, sizeof *wanted) == 0)
                return weight;
    return NULL;
}

static bool is_wanted(const hs_vk_stack *stack, const hs_vk_encoding *encoding)
{
    return !stack->must_be_small || encoding->format != HS_VK_FP32;
}

/* The caller releases *out, and closes the sources, even if this fails. */
static hs_status add(hs_vk_weights *all, const hs_vk_stack *stack, const form *wanted, hs_vk_source *sources,
                     hs_vk_weight **out, hs_error *err)
{
    const hs_vk_encoding *encoding = &sources->encoding;

    for (int i = 0; i < stack->count; i++) {
        HS_TRY(hs_vk_source_open(all->device, stack->constants[i], &stack->layout, &sources[i], err));
        if (!is_wanted(stack, encoding) || memcmp(encoding, &sources[i].encoding, sizeof *encoding) != 0)
            return HS_OK;
    }

    hs_vk_weight *weight = malloc(sizeof *weight);

    if (!weight)
        return hs_vk_out_of_memory(all->device, err);
    *weight = (hs_vk_weight){
        .bytes = (size_t)(stack->count * stack->layout.dims[0] * encoding->matrix_words) * HS_VK_WORD,
        .users = 1,
        .form = *wanted,
        .encoding = *encoding};

    const hs_status status = find_room(all, weight, err);

    if (status != HS_OK) {
        free(weight);
        return status;
    }
    *out = weight;
    return upload(all, weight, sources, err);
}

hs_status hs_vk_weight_acquire(hs_vk_weights *all, const hs_vk_stack *stack, hs_vk_weight **out,
                               hs_error *err)
{
    const hs_host *host = all->device->host;
    form wanted = {
        .count = (uint64_t)stack->count, .dtype = host->dtype(stack->constants[0]), .layout = stack->layout};

    for (int i = 0; i < stack->count; i++)
        wanted.constants[i] = host->constant_id(stack->constants[i]);
    pthread_mutex_lock(&all->lock);

    hs_vk_weight *known = find(all, &wanted);

    *out = known && is_wanted(stack, &known->encoding) ? known : NULL;
    if (*out)
        (*out)->users++;
    pthread_mutex_unlock(&all->lock);
    if (known)
        return HS_OK;

    hs_vk_source sources[HS_VK_MOST_STACKED] = {0};
    const hs_status status = add(all, stack, &wanted, sources, out, err);

    for (int i = 0; i < stack->count; i++)
        hs_vk_source_close(all->device, &sources[i]);
    if (status != HS_OK && *out) {
        hs_vk_weight_release(all, *out);
        *out = NULL;
    }
    return status;
}

void hs_vk_weight_release(hs_vk_weights *all, hs_vk_weight *weight)
{
    pthread_mutex_lock(&all->lock);
    if (--weight->users == 0)
        give_back(all, weight);
    pthread_mutex_unlock(&all->lock);
}

VkDescriptorBufferInfo hs_vk_weight_range(const hs_vk_weight *weight)
{
    return (VkDescriptorBufferInfo){weight->chunk->buffer.handle, weight->offset, weight->bytes};
}

const hs_vk_encoding *hs_vk_weight_encoding(const hs_vk_weight *weight)
{
    return &weight->encoding;
}
