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
    HS_MODEL_TASK_COUNT,
} hs_model_task;

/* Hugging Face's name for each task, such as "feature-extraction". HS_NO_TASK has NULL. */
extern const char *const hs_model_task_names[HS_MODEL_TASK_COUNT];

typedef struct hs_task_metadata {
    hs_model_task kind;
    /* Why the model takes no text although it looks like a text model, with the way to mend that; or NULL. */
    const char *refusal;
    size_t max_tokens;         /* of one input, special tokens included */
    size_t dimensions;         /* of an embedding; otherwise 0 */
    const char *pooling;       /* such as "mean"; NULL unless the model embeds */
    const char *const *labels; /* valid UTF-8; a reranker has one, and a model that embeds has none */
    size_t label_count;
} hs_task_metadata;

#endif
