/* scores.h - the last arithmetic on a model's output, for texts and photos. Any thread may call these. */
#ifndef HS_DAEMON_SCORES_H
#define HS_DAEMON_SCORES_H

#include "api/task.h"

float hs_sigmoid(float x);
/* `out` may be `logits`. */
void hs_store_scores(hs_score_function function, const float *logits, size_t count, float *out);
/* Scales a vector to unit length. */
void hs_normalize_vector(float *vector, size_t width);

#endif
