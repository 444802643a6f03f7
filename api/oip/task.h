/* task.h - texts and photos in the Open Inference Protocol, as a Triton ensemble would take them: one BYTES
 * input named "text" or "image", and one FP32 output named "embedding" or "scores".
 *
 * Threads: any thread. */
#ifndef HS_API_OIP_TASK_H
#define HS_API_OIP_TASK_H

#include "api/codec.h"
#include "api/json/view.h"
#include "api/oip/bytes.h"

#define HS_TEXT_INPUT "text"
#define HS_IMAGE_INPUT "image"

/* A request's only input. Everything in it is borrowed. */
typedef struct hs_task_input {
    const char *name;
    hs_shape shape;
    hs_json_view data;  /* absent if the elements are binary */
    hs_elements binary; /* photos go on pointing into these */
    json_t *parameters; /* of the request, or NULL */
} hs_task_input;

/* Whether a lone input with this name and datatype, which may be NULL, is for the model's task. */
bool hs_oip_is_task_input(const hs_model_metadata *model, const char *name, const char *datatype);
/* Reads such an input, in place of the request's tensors. */
hs_status hs_oip_read_task(hs_request *request, const hs_model_metadata *model, const hs_task_input *input,
                           hs_error *err);
/* Has one output, "embedding" or "scores", and nothing else. */
const hs_served_signature *hs_oip_task_signature(const hs_model_metadata *model);

typedef hs_status hs_tensor_encoder(const hs_result *result, hs_message *out, hs_error *err);

/* Encodes any result. One about texts or photos is first made into a result of tensors. */
hs_status hs_oip_encode_with(hs_tensor_encoder *encode, const hs_result *result, hs_message *out,
                             hs_error *err);

/* The parts of hs_oip_read_task. `things` is what messages call the elements. */
hs_status hs_oip_read_rows(const hs_shape *shape, const char *things, bool takes_pairs, size_t *out_rows,
                           size_t *out_columns, hs_error *err);
hs_status hs_oip_read_text(hs_text_request *request, const hs_model_metadata *model,
                           const hs_task_input *input, hs_error *err);
hs_status hs_oip_read_photos(hs_image_request *request, const hs_model_metadata *model,
                             const hs_task_input *input, hs_error *err);

#endif
