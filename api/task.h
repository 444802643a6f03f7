/* task.h - what a model is for, as clients see it. Everything in it is borrowed, and never changes. */
#ifndef HS_API_TASK_H
#define HS_API_TASK_H

#include "hotshape/base.h"

typedef enum hs_model_task {
    HS_NO_TASK,
    HS_FEATURE_EXTRACTION,
    HS_TEXT_RANKING,
    HS_TEXT_CLASSIFICATION,
    HS_TOKEN_CLASSIFICATION,
    HS_IMAGE_CLASSIFICATION, /* this and the rest are for photos */
    HS_IMAGE_FEATURE_EXTRACTION,
    HS_OBJECT_DETECTION,
    HS_MODEL_TASK_COUNT,
} hs_model_task;

static inline bool hs_is_image_task(hs_model_task task)
{
    return task >= HS_IMAGE_CLASSIFICATION;
}

/* Hugging Face's name for each task, such as "feature-extraction". HS_NO_TASK has NULL. */
extern const char *const hs_model_task_names[HS_MODEL_TASK_COUNT];

/* What turns a row of logits into scores. */
typedef enum hs_score_function {
    HS_SCORE_AS_MODEL, /* what the model's own library applies */
    HS_SCORE_LOGITS,
    HS_SCORE_SIGMOID,
    HS_SCORE_SOFTMAX,
    HS_SCORE_FUNCTION_COUNT,
} hs_score_function;

/* The values of Hugging Face's "function_to_apply". */
extern const char *const hs_score_function_names[HS_SCORE_FUNCTION_COUNT];

typedef struct hs_task_metadata {
    hs_model_task kind;
    bool takes_photos; /* its task is for photos, or would be but for the refusal */
    /* Why the model has no task although it looks as if it should, with the way to mend that; or NULL. */
    const char *refusal;
    size_t max_tokens;         /* of one text, special tokens included */
    size_t dimensions;         /* of an embedding; otherwise 0 */
    const char *pooling;       /* such as "mean"; NULL unless the model embeds */
    const char *const *labels; /* valid UTF-8; a reranker has one, and a model that embeds has none */
    size_t label_count;
} hs_task_metadata;

#endif
