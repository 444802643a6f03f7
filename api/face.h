/* face.h - a model as clients see it. Everything in it is borrowed, and never changes. */
#ifndef HS_API_FACE_H
#define HS_API_FACE_H

#include "api/classes.h"

typedef struct hs_model_id {
    const char *name, *version;
} hs_model_id;

typedef struct hs_face {
    hs_model_id id;
    const hs_served_signature *signature;
    const hs_labels *labels; /* one for each output; or NULL */
    /* As Triton means it: 0 unless requests are joined along the first axis of every input and output. */
    size_t max_batch_size;
    size_t max_delay_us;
} hs_face;

/* Whether a request may leave the input out. */
static inline bool hs_is_optional(const hs_served_port *input)
{
    return input->constant || input->has_default;
}

#endif
