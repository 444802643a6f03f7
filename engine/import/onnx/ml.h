/* ml.h - what the ops of the domain ai.onnx.ml share: their lists, their classes and their last steps. */
#ifndef HS_IMPORT_ONNX_ML_H
#define HS_IMPORT_ONNX_ML_H

#include "engine/import/onnx/node.h"

#define HS_ONNX_ML "ai.onnx.ml"

/* An attribute that is a list or a tensor. If it is absent, or the builder has failed, it is empty. */
typedef struct hs_ml_list {
    hs_value *vector; /* a constant; NULL if it is absent */
    const void *data;
    size_t count;
    bool is_text;
} hs_ml_list;

/* Reads the first of these attributes that the node has, whatever its type. NULL ends the names. */
hs_ml_list hs_ml_read_list(hs_onnx_node *n, const char *const *names);
#define hs_ml_list_of(n, ...) hs_ml_read_list(n, HS_ONNX_NAMES(__VA_ARGS__))
/* The same, but it fails the builder unless the list has `count` numbers, or with `may_be_empty` none. */
hs_ml_list hs_ml_read_numbers(hs_onnx_node *n, size_t count, bool may_be_empty, const char *const *names);
#define hs_ml_required(n, count, ...) hs_ml_read_numbers(n, count, false, HS_ONNX_NAMES(__VA_ARGS__))
#define hs_ml_optional(n, count, ...) hs_ml_read_numbers(n, count, true, HS_ONNX_NAMES(__VA_ARGS__))

static inline int64_t hs_ml_int(const hs_ml_list *list, size_t index)
{
    return hs_load_int(list->vector->dtype, list->data, index);
}

static inline double hs_ml_real(const hs_ml_list *list, size_t index)
{
    return hs_load_real(list->vector->dtype, list->data, index);
}

/* As FP64 if it is that, and otherwise as FP32. */
hs_value *hs_ml_floats(hs_builder *b, hs_value *x);
/* x as a matrix with exactly so many columns. */
hs_value *hs_ml_rows(hs_builder *b, hs_value *x, size_t columns);
/* The list as a matrix of this type, which has `rows` rows. It fails the builder if they do not divide it. */
hs_value *hs_ml_matrix(hs_builder *b, const hs_ml_list *list, size_t rows, hs_dtype dtype, const char *name);

/* In the order of TreeEnsemble's numbers for them. */
typedef enum hs_ml_transform {
    HS_ML_NONE,
    HS_ML_SOFTMAX,
    HS_ML_LOGISTIC,
    HS_ML_SOFTMAX_ZERO,
    HS_ML_PROBIT,
    HS_ML_TRANSFORM_COUNT,
} hs_ml_transform;

hs_ml_transform hs_ml_read_transform(hs_onnx_node *n);
hs_value *hs_ml_apply(hs_builder *b, hs_ml_transform transform, hs_value *scores);

/* A classifier's labels. It fails the builder if there are none. */
hs_ml_list hs_ml_read_labels(hs_onnx_node *n);
/* Says that the columns of this output are those classes. */
void hs_ml_name_classes(hs_onnx_node *n, int output, const hs_ml_list *labels);
/* From the second class's score alone to both: [1 - s, s] for a share, and otherwise [-s, s]. */
hs_value *hs_ml_both_classes(hs_builder *b, hs_value *score, bool is_share);
/* A classifier's first output: the label of each row's greatest merit. */
hs_value *hs_ml_choose_label(hs_onnx_node *n, const hs_ml_list *labels, hs_value *merits);
/* Sets both outputs from a score for each class, and returns the first. */
hs_value *hs_ml_classify(hs_onnx_node *n, const hs_ml_list *labels, hs_value *scores);

#endif
