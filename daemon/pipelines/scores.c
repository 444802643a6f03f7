#include "daemon/pipelines/scores.h"

#include <math.h>

void hs_normalize_vector(float *vector, size_t width)
{
    double squares = 0;

    for (size_t i = 0; i < width; i++)
        squares += (double)vector[i] * vector[i];

    const double length = HS_MAX(sqrt(squares), 1e-12); /* PyTorch's least divisor */

    for (size_t i = 0; i < width; i++)
        vector[i] = (float)(vector[i] / length);
}

float hs_sigmoid(float x)
{
    return 1 / (1 + expf(-x));
}

static void softmax(float *scores, size_t count)
{
    float greatest = -INFINITY;
    double total = 0;

    for (size_t i = 0; i < count; i++)
        greatest = HS_MAX(greatest, scores[i]);
    for (size_t i = 0; i < count; i++)
        total += scores[i] = expf(scores[i] - greatest);
    for (size_t i = 0; i < count; i++)
        scores[i] = (float)(scores[i] / total);
}

void hs_store_scores(hs_score_function function, const float *logits, size_t count, float *out)
{
    for (size_t i = 0; i < count; i++)
        out[i] = function == HS_SCORE_SIGMOID ? hs_sigmoid(logits[i]) : logits[i];
    if (function == HS_SCORE_SOFTMAX)
        softmax(out, count);
}
