#include "api/task.h"

const char *const hs_model_task_names[HS_MODEL_TASK_COUNT] = {
    [HS_FEATURE_EXTRACTION] = "feature-extraction",
    [HS_TEXT_RANKING] = "text-ranking",
    [HS_TEXT_CLASSIFICATION] = "text-classification",
    [HS_TOKEN_CLASSIFICATION] = "token-classification",
};
