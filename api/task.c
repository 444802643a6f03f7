#include "api/task.h"

const char *const hs_model_task_names[HS_MODEL_TASK_COUNT] = {
    [HS_FEATURE_EXTRACTION] = "feature-extraction",
    [HS_TEXT_RANKING] = "text-ranking",
    [HS_TEXT_CLASSIFICATION] = "text-classification",
    [HS_TOKEN_CLASSIFICATION] = "token-classification",
    [HS_IMAGE_CLASSIFICATION] = "image-classification",
    [HS_IMAGE_FEATURE_EXTRACTION] = "image-feature-extraction",
    [HS_OBJECT_DETECTION] = "object-detection",
};

const char *const hs_score_function_names[HS_SCORE_FUNCTION_COUNT] = {[HS_SCORE_AS_MODEL] = "default",
                                                                      [HS_SCORE_LOGITS] = "none",
                                                                      [HS_SCORE_SIGMOID] = "sigmoid",
                                                                      [HS_SCORE_SOFTMAX] = "softmax"};
