#include "delegates/vulkan/model.h"

#include <stdlib.h>

hs_status hs_vk_model_open(hs_delegate_device *device, hs_delegate_model **out, hs_error *err)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return hs_vk_out_of_memory(device, err);
    **out = (hs_delegate_model){.device = device,
                                .weights = {.device = device, .lock = PTHREAD_MUTEX_INITIALIZER}};
    return HS_OK;
}

void hs_vk_model_close(hs_delegate_model *model)
{
    for (int i = 0; i < model->pipeline_count; i++)
        hs_vk_pipeline_release(model->device, model->pipelines[i]);
    pthread_mutex_destroy(&model->weights.lock);
    free(model->pipelines);
    free(model);
}

hs_status hs_vk_model_pipeline(hs_delegate_model *model, const hs_vk_shader *shader,
                               hs_vk_constants constants, hs_vk_pipeline **out, hs_error *err)
{
    constants.width = constants.width ? constants.width : HS_VK_WIDTH;
    constants.lanes = constants.lanes ? constants.lanes : 1;
    for (int i = 0; i < model->pipeline_count; i++) {
        *out = model->pipelines[i];
        if (hs_vk_pipeline_is(*out, shader, &constants))
            return HS_OK;
    }

    hs_vk_pipeline **more = reallocarray(model->pipelines, (size_t)model->pipeline_count + 1, sizeof(void *));

    if (!more)
        return hs_vk_out_of_memory(model->device, err);
    model->pipelines = more;
    HS_TRY(hs_vk_pipeline_acquire(model->device, shader, &constants, out, err));
    more[model->pipeline_count++] = *out;
    return HS_OK;
}
