#include "delegates/vulkan/weights.h"

#include <stdlib.h>
#include <string.h>

#include "delegates/vulkan/buffer.h"
#include "delegates/vulkan/commands.h"
#include "delegates/vulkan/words.h"

enum {
    LEAST_CHUNK_BYTES = 1 << 20,
    USUAL_CHUNK_BYTES = 64 << 20,
    STAGING_BYTES = 4 << 20
};

/* A constant, and the order of its elements. It has no padding, so memcmp compares it. */
typedef struct form {
    uint64_t constant, dtype;
    hs_vk_list dims, strides;
} form;

typedef struct chunk {
    struct chunk *next;
    hs_vk_buffer buffer;
    hs_vk_weight *weights; /* in order of offset */
} chunk;

struct hs_vk_weight {
    hs_vk_weight *next;
    chunk *chunk;
    size_t offset, bytes, users;
    form form;
};

struct hs_delegate_model {
    hs_delegate_device *device;
    pthread_mutex_t lock; /* for the chunks, and their weights' lists and users */
    chunk *chunks;
    size_t held_bytes;

    /* Only during a compile. */
    hs_vk_buffer staging;
    hs_vk_commands upload;
};

hs_status hs_vk_model_open(hs_delegate_device *device, hs_delegate_model **out, hs_error *err)
{
    hs_delegate_model *model = *out = calloc(1, sizeof *model);

    if (!model)
        return hs_vk_out_of_memory(device, err);
    model->device = device;
    pthread_mutex_init(&model->lock, NULL);
    return HS_OK;
}

void hs_vk_model_close(hs_delegate_model *model)
{
    pthread_mutex_destroy(&model->lock);
    free(model);
}

hs_delegate_device *hs_vk_model_device(const hs_delegate_model *model)
{
    return model->device;
}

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

static hs_status find_room(hs_delegate_model *model, hs_vk_weight *weight, hs_error *err)
{
    hs_delegate_device *device = model->device;

    for (chunk *each = model->chunks; each; each = each->next)
        if (take_first_gap(device, each, weight))
            return HS_OK;

    /* Chunks double, so that a small model holds little and a large one makes few allocations. */
    const size_t usual = MIN(MAX(model->held_bytes, LEAST_CHUNK_BYTES), USUAL_CHUNK_BYTES);
    hs_vk_buffer buffer = {0};

    HS_TRY(hs_vk_buffer_reserve(device, &buffer, HS_VK_ON_DEVICE, MAX(weight->bytes, usual), err));

    chunk *made = malloc(sizeof *made);

    if (!made) {
        hs_vk_buffer_free(device, &buffer);
        return hs_vk_out_of_memory(device, err);
    }
    *made = (chunk){.next = model->chunks, .buffer = buffer, .weights = weight};
    weight->chunk = model->chunks = made;
    model->held_bytes += buffer.bytes;
    return HS_OK;
}

static void give_back(hs_delegate_model *model, hs_vk_weight *weight)
{
    chunk *home = weight->chunk, **chunk_link = &model->chunks;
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
    model->held_bytes -= home->buffer.bytes;
    hs_vk_buffer_free(model->device, &home->buffer);
    free(home);
}

/* Uploading */

/* Writes the words from `begin` to before `end`, a row at a time. */
static hs_status arrange(const hs_delegate_device *device, const form *how, const void *plain, size_t begin,
                         size_t end, void *to, hs_error *err)
{
    int last = HS_MAX_RANK - 1;

    while (last > 0 && how->dims.at[last] == 1)
        last--;

    const size_t row = (size_t)how->dims.at[last];

    for (size_t at = begin, count; at < end; at += count) {
        size_t source = 0, rest = at;

        for (int axis = last; axis >= 0; rest /= (size_t)how->dims.at[axis--])
            source += rest % (size_t)how->dims.at[axis] * (size_t)how->strides.at[axis];
        count = MIN(row - at % row, end - at);
        if (!hs_vk_to_words(how->dtype, plain, source, (size_t)how->strides.at[last], count,
                            (int32_t *)to + (at - begin)))
            return hs_vk_fail(device, err, HS_UNSUPPORTED, "a constant does not fit INT32");
    }
    return HS_OK;
}

static hs_status upload_through_staging(hs_delegate_model *model, const hs_vk_weight *weight,
                                        const void *plain, hs_error *err)
{
    hs_delegate_device *device = model->device;

    HS_TRY(
        hs_vk_buffer_reserve(device, &model->staging, HS_VK_ON_HOST, MIN(weight->bytes, STAGING_BYTES), err));
    for (size_t done = 0; done < weight->bytes; done += STAGING_BYTES) {
        const VkBufferCopy piece = {0, weight->offset + done, MIN(weight->bytes - done, STAGING_BYTES)};

        HS_TRY(arrange(device, &weight->form, plain, done / HS_VK_WORD, (done + piece.size) / HS_VK_WORD,
                       model->staging.mapped, err));
        HS_TRY(hs_vk_commands_begin(device, &model->upload, err));
        vkCmdCopyBuffer(model->upload.buffer, model->staging.handle, weight->chunk->buffer.handle, 1, &piece);
        hs_vk_record_barrier(&model->upload, HS_VK_COPIES, HS_VK_SHADERS);
        HS_TRY(hs_vk_commands_end(device, &model->upload, err));
        HS_TRY(hs_vk_commands_run(device, &model->upload, &device->queues[device->queue_count - 1], err));
    }
    return HS_OK;
}

static hs_status upload(hs_delegate_model *model, const hs_vk_weight *weight, const hs_value *constant,
                        hs_error *err)
{
    char *mapped = weight->chunk->buffer.mapped;
    const void *plain;

    HS_TRY(model->device->host->read_data(constant, &plain, err));
    if (!mapped)
        return upload_through_staging(model, weight, plain, err);
    return arrange(model->device, &weight->form, plain, 0, weight->bytes / HS_VK_WORD,
                   mapped + weight->offset, err);
}

void hs_vk_uploads_end(hs_delegate_model *model)
{
    hs_vk_commands_free(model->device, &model->upload);
    hs_vk_buffer_free(model->device, &model->staging);
}

/* Sharing */

static hs_vk_weight *find(const hs_delegate_model *model, const form *wanted)
{
    for (const chunk *each = model->chunks; each; each = each->next)
        for (hs_vk_weight *weight = each->weights; weight; weight = weight->next)
            if (memcmp(&weight->form, wanted, sizeof *wanted) == 0)
                return weight;
    return NULL;
}

static hs_status add(hs_delegate_model *model, const form *wanted, hs_vk_weight **out, hs_error *err)
{
    hs_vk_weight *weight = malloc(sizeof *weight);

    if (!weight)
        return hs_vk_out_of_memory(model->device, err);
    *weight = (hs_vk_weight){.bytes = HS_VK_WORD, .form = *wanted};
    for (int axis = 0; axis < HS_MAX_RANK; axis++)
        weight->bytes *= (size_t)wanted->dims.at[axis];

    const hs_status status = find_room(model, weight, err);

    if (status == HS_OK)
        *out = weight;
    else
        free(weight);
    return status;
}

hs_status hs_vk_weight_acquire(hs_delegate_model *model, const hs_value *constant, const hs_vk_walk *order,
                               hs_vk_weight **out, hs_error *err)
{
    const hs_host *host = model->device->host;
    const form wanted = {.constant = host->constant_id(constant),
                         .dtype = host->dtype(constant),
                         .dims = order->dims,
                         .strides = order->strides[0]};

    pthread_mutex_lock(&model->lock);

    hs_vk_weight *weight = find(model, &wanted);
    const bool is_new = !weight;
    hs_status status = is_new ? add(model, &wanted, &weight, err) : HS_OK;

    if (status == HS_OK)
        weight->users++;
    pthread_mutex_unlock(&model->lock);
    HS_TRY(status);
    if (is_new)
        status = upload(model, weight, constant, err);
    if (status == HS_OK)
        *out = weight;
    else
        hs_vk_weight_release(model, weight);
    return status;
}

void hs_vk_weight_release(hs_delegate_model *model, hs_vk_weight *weight)
{
    pthread_mutex_lock(&model->lock);
    if (--weight->users == 0)
        give_back(model, weight);
    pthread_mutex_unlock(&model->lock);
}

VkDescriptorBufferInfo hs_vk_weight_range(const hs_vk_weight *weight)
{
    return (VkDescriptorBufferInfo){weight->chunk->buffer.handle, weight->offset, weight->bytes};
}
