/* image_request.h - a request about photos and its result, in no protocol's terms.
 *
 * Ownership: a request owns its buffers, which count against the memory budget. A file may instead lie in the
 *            body, which must then outlive the request. A result borrows from its request and the model.
 * Threads:   one thread at a time. */
#ifndef HS_API_IMAGE_REQUEST_H
#define HS_API_IMAGE_REQUEST_H

#include "api/base/buffer.h"
#include "api/task.h"
#include "hotshape/strings.h"

enum {
    HS_MAX_PHOTOS = 256, /* in one request */
};

typedef struct hs_photo {
    hs_string file;
    size_t size[2]; /* upright; the pipeline sets it */
} hs_photo;

/* Every option's zero is its default. */
typedef struct hs_image_request {
    hs_photo *photos;
    size_t count; /* 0 unless the request is about photos */
    /* What the protocol calls the list, for messages. NULL if there is one photo and no list. */
    const char *key;

    size_t top;
    hs_score_function score_function;
    bool has_threshold, has_overlap;
    double threshold, overlap;
    bool gives_tokens, must_pool, normalizes;

    size_t answered, running; /* photos in the rounds that have ended, and in this one */
    hs_shape row_shape;       /* of each photo's values */

    hs_buffer decoded;                  /* the files that came as base64 */
    hs_buffer values, findings, starts; /* the result's */
} hs_image_request;

/* A class, or an object of that class. */
typedef struct hs_finding {
    size_t label;
    float score;
    float box[4]; /* left, top, right and bottom, in the upright photo's pixels */
    size_t order; /* among equal scores, the model's own */
} hs_finding;

typedef struct hs_image_result {
    /* FP32, with a row for each photo: all its scores, its vector, or its tokens' vectors. */
    hs_tensor values;
    /* Unless the model embeds: photo i has the findings from starts[i] to just before the next start. */
    const hs_finding *findings;
    const size_t *starts;
} hs_image_result;

/* Puts the photo's place, such as inputs[3], before the message. Returns the error's status. */
hs_status hs_photo_blame(const hs_image_request *request, size_t index, hs_error *err);
void hs_image_request_free(hs_image_request *request);

#endif
