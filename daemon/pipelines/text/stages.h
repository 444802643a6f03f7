/* stages.h - the stages of a sentence-transformers model that follow its pooling: Dense, LayerNorm and
 * Normalize. Each works on one vector, so a text's answer cannot depend on its neighbours.
 *
 * Ownership: the stages start as {0}, and need hs_text_stages_free. Their weights count against the memory
 *            budget.
 * Threads:   any thread, once they are read. */
#ifndef HS_DAEMON_TEXT_STAGES_H
#define HS_DAEMON_TEXT_STAGES_H

#include "api/base/tensor_list.h"
#include "daemon/pipelines/folder.h"

enum {
    HS_MAX_TEXT_STAGES = 16,
};

typedef struct hs_text_stage {
    void (*apply)(const struct hs_text_stage *stage, const float *in, size_t width, float *out);
    const char *name;
    size_t in_width, out_width; /* 0 for a stage that takes any width and keeps it */
    float (*activation)(float);
    bool adds_input;
    hs_tensor_list weights;
} hs_text_stage;

typedef struct hs_text_stages {
    hs_text_stage at[HS_MAX_TEXT_STAGES];
    size_t count;
    bool normalizes; /* the last stage was a Normalize; a request may leave it out, so it is not in `at` */
} hs_text_stages;

/* Reads the stage of this class from its subfolder, and appends it. An unknown class is HS_UNSUPPORTED. */
hs_status hs_text_stages_add(hs_text_stages *stages, const hs_model_folder *folder, const char *class_name,
                             const char *subfolder, hs_error *err);
/* Checks that the stages fit a vector of *width and each other. Leaves the width of their result in *width,
 * and the greatest width on the way in *out_widest. */
hs_status hs_text_stages_measure(const hs_text_stages *stages, size_t *width, size_t *out_widest,
                                 hs_error *err);
/* Applies all that are in `at`. Both arrays have room for the greatest width, and the one that holds the
 * result is returned. */
float *hs_text_stages_apply(const hs_text_stages *stages, float *vector, size_t width, float *spare);
void hs_text_stages_free(hs_text_stages *stages);

#endif
