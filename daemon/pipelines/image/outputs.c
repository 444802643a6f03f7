/* outputs.c - settles what an image model's outputs mean. One checkpoint can be exported for several tasks,
 * so the graph is believed before the folder. */
#include "api/base/names.h"
#include "daemon/pipelines/classes.h"
#include "daemon/pipelines/image/image_model.h"

struct head {
    const hs_loaded_model *loaded;
    const hs_variant_info *variant;
    hs_image_recipe *recipe;
    hs_image_outputs *outputs;
    hs_error *err;
};

static int find_output(const struct head *head, const char *name)
{
    int index;

    return hs_names_have(HS_OUTPUT_NAMES(head->loaded->metadata.signature), name, &index) ? index : -1;
}

/* One that depends on the data is as the file declares it. */
static const hs_shape *shape_of(const struct head *head, int output)
{
    const hs_shape *shape = &head->variant->outputs[output].shape;

    return hs_shape_is_known(shape) ? shape : &head->loaded->metadata.signature->outputs[output].shape;
}

/* Of an output that has one vector for each photo, perhaps with axes of 1; otherwise 0. */
static size_t vector_width(const hs_shape *shape)
{
    int64_t width = shape->rank >= 2;

    for (int axis = 1; axis < shape->rank; axis++)
        width = shape->dims[axis] == 1 ? width : width == 1 ? HS_MAX(shape->dims[axis], 0) : 0;
    return (size_t)width;
}

static hs_status refuse_shape(const struct head *head, int output, const char *wanted)
{
    return hs_fail(head->err, HS_UNSUPPORTED, "its output \"%s\" has shape %s, but must have %s",
                   head->loaded->metadata.signature->outputs[output].name,
                   hs_shape_text(shape_of(head, output)).text, wanted);
}

static hs_model_task choose_task(const struct head *head)
{
    const hs_image_recipe *recipe = head->recipe;
    const bool has_logits = find_output(head, "logits") >= 0;

    if (head->loaded->settings.task)
        return head->loaded->settings.task;
    if (head->loaded->settings.pooling ||
        (!has_logits && (find_output(head, "image_embeds") >= 0 || find_output(head, "pooler_output") >= 0 ||
                         find_output(head, "last_hidden_state") >= 0)))
        return HS_IMAGE_FEATURE_EXTRACTION;
    if (recipe->task == HS_NO_TASK && has_logits)
        return recipe->boxes ? HS_OBJECT_DETECTION : HS_IMAGE_CLASSIFICATION;
    return recipe->task;
}

/* Labels */

/* `count` is 0 if the graph does not tell. */
static hs_status choose_labels(const struct head *head, size_t count)
{
    const hs_labels *given = &head->loaded->labels[head->outputs->main];
    json_t **labels = &head->recipe->labels;

    if (given->names) {
        json_decref(*labels);
        *labels = json_copy(given->names);
        /* A file may end in blank lines. */
        for (size_t last = json_array_size(*labels);
             last-- > count && !*json_string_value(json_array_get(*labels, last));)
            json_array_remove(*labels, last);
        if (!*labels)
            return hs_out_of_memory(head->err);
    }
    if (count > HS_MAX_LABELS)
        return hs_fail(head->err, HS_UNSUPPORTED, "it has %zu classes, over the limit of %d", count,
                       HS_MAX_LABELS);
    if (!*labels && count == 0)
        return hs_fail(head->err, HS_UNSUPPORTED,
                       "its classes have no names; give a file of them as \"labels\"");
    if (!*labels)
        return hs_number_classes(count, labels, head->err);
    if (count > 0 && json_array_size(*labels) != count)
        return hs_fail(head->err, HS_INVALID, "it scores %zu classes, but %s has %zu labels", count,
                       given->file ? given->file : "its configuration", json_array_size(*labels));
    return HS_OK;
}

/* The tasks */

/* Keras's and Ultralytics' classifiers end in a softmax, and a second would flatten their scores. */
static hs_score_function find_applied_function(const struct head *head)
{
    static const char *const passive[] = {"Identity",  "Reshape",        "Flatten",
                                          "Squeeze",   "Unsqueeze",      "Cast",
                                          "Transpose", "QuantizeLinear", "DequantizeLinear"};
    const size_t width = vector_width(shape_of(head, head->outputs->main));

    for (int i = head->variant->node_count; i-- > 0;) {
        const hs_node_info *node = &head->variant->nodes[i];
        const char *fused = node->fused ? strrchr(node->fused, '+') : NULL;
        const char *last = fused ? fused + 1 : node->fused ? node->fused : node->op;

        if (!node->shape || vector_width(node->shape) != width ||
            hs_names_have(HS_NAMES("op", passive, HS_COUNT_OF(passive)), node->op, &(int){0}))
            continue;
        return strcmp(node->op, "Softmax") == 0 ? HS_SCORE_SOFTMAX
               : strcmp(last, "Sigmoid") == 0   ? HS_SCORE_SIGMOID
                                                : HS_SCORE_LOGITS;
    }
    return HS_SCORE_LOGITS;
}

static hs_status find_scores(const struct head *head)
{
    hs_image_recipe *recipe = head->recipe;
    hs_image_outputs *outputs = head->outputs;
    const size_t width = vector_width(shape_of(head, outputs->main = HS_MAX(find_output(head, "logits"), 0)));

    if (width == 0)
        return refuse_shape(head, outputs->main, "one row of scores for each photo");
    if (recipe->class_count > 0 && recipe->class_count != width && !head->loaded->settings.task)
        return hs_fail(head->err, HS_UNSUPPORTED,
                       "it gives %zu values, but config.json has %zu classes; say which \"task\" it is for",
                       width, recipe->class_count);
    outputs->applied = find_applied_function(head);
    if (outputs->applied != HS_SCORE_LOGITS)
        recipe->score_function = outputs->applied;
    else if (recipe->score_function == HS_SCORE_AS_MODEL || recipe->score_function == HS_SCORE_SOFTMAX)
        recipe->score_function = width == 1 ? HS_SCORE_SIGMOID : HS_SCORE_SOFTMAX;
    return choose_labels(head, width);
}

static hs_status find_queries(const struct head *head)
{
    hs_image_outputs *outputs = head->outputs;
    const int64_t extra = head->recipe->boxes == HS_BOXES_DETR;

    outputs->main = find_output(head, "logits");
    outputs->other = find_output(head, "pred_boxes");
    if (outputs->main < 0 || outputs->other < 0)
        return hs_fail(
            head->err, HS_UNSUPPORTED,
            "it needs outputs named \"logits\" and \"pred_boxes\"; the \"outputs\" setting renames them");

    const hs_shape *logits = shape_of(head, outputs->main), *boxes = shape_of(head, outputs->other);

    if (logits->rank != 3 || logits->dims[2] <= extra)
        return refuse_shape(head, outputs->main, "scores for each query");
    if (boxes->rank != 3 || boxes->dims[2] != 4)
        return refuse_shape(head, outputs->other, "four numbers for each query");
    return choose_labels(head, (size_t)(logits->dims[2] - extra));
}

static hs_status find_boxes(const struct head *head)
{
    const hs_box_layout layout = head->recipe->boxes;
    const hs_shape *shape = shape_of(head, 0);

    if (layout == HS_NO_BOXES)
        return hs_fail(head->err, HS_UNSUPPORTED,
                       "say how its boxes are laid out, with \"boxes\" under \"image\"");
    if (layout >= HS_BOXES_DETR)
        return find_queries(head);

    const int64_t fields = shape->rank == 3 ? shape->dims[layout == HS_BOXES_YOLO ? 1 : 2] : 0,
                  classes = fields - (layout == HS_BOXES_YOLO ? 4 : 5);

    head->outputs->main = 0;
    if (layout == HS_BOXES_END_TO_END ? fields != 6 : classes < 1)
        refuse_shape(head, 0, "another");
    else if (choose_labels(head, layout == HS_BOXES_END_TO_END ? 0 : (size_t)classes) == HS_OK)
        return HS_OK;
    return hs_error_append(head->err, " for the layout \"%s\"; \"boxes\" under \"image\" chooses the layout",
                           hs_box_layout_names[layout]);
}

static hs_status find_vectors(const struct head *head, hs_task_metadata *task)
{
    const char *asked = head->loaded->settings.pooling;
    hs_image_outputs *outputs = head->outputs;
    const int embedding = find_output(head, "image_embeds"), pooled = find_output(head, "pooler_output");

    outputs->other = HS_MAX(find_output(head, "last_hidden_state"), 0);
    outputs->main = embedding >= 0 ? embedding : pooled >= 0 ? pooled : outputs->other;
    if (!asked && vector_width(shape_of(head, outputs->main)) > 0) {
        head->recipe->pooling = NULL;
        task->pooling = "model";
        task->dimensions = vector_width(shape_of(head, outputs->main));
        return HS_OK;
    }

    const hs_shape *tokens = shape_of(head, outputs->other);

    outputs->main = -1;
    task->pooling = head->recipe->pooling = asked ? asked : head->recipe->pooling;
    if (task->pooling && (tokens->rank != 3 || tokens->dims[2] < 1))
        return refuse_shape(head, outputs->other, "a vector for each token, to be pooled");
    if (tokens->rank < 2)
        return refuse_shape(head, outputs->other, "values for each photo");
    task->dimensions = task->pooling ? (size_t)tokens->dims[2] : 0;
    return HS_OK;
}

hs_status hs_find_image_outputs(hs_loaded_model *loaded, const hs_variant_info *variant,
                                hs_task_metadata *out, hs_error *err)
{
    hs_image_model *model = loaded->image;
    const struct head head = {loaded, variant, &model->recipe, &model->outputs, err};

    *out = (hs_task_metadata){.kind = choose_task(&head), .takes_photos = true};
    model->outputs = (hs_image_outputs){.main = -1, .other = -1, .applied = HS_SCORE_LOGITS};
    if (!hs_is_image_task(out->kind) || loaded->metadata.signature->output_count == 0)
        return hs_fail(err, HS_UNSUPPORTED,
                       "nothing says that it is for image-classification, image-feature-extraction or "
                       "object-detection; if it is, set its \"task\"");
    if (out->kind == HS_IMAGE_FEATURE_EXTRACTION)
        return find_vectors(&head, out);
    HS_TRY(out->kind == HS_OBJECT_DETECTION ? find_boxes(&head) : find_scores(&head));
    HS_TRY(hs_tabulate_labels(model->recipe.labels, &model->labels, err));
    out->labels = model->labels;
    out->label_count = json_array_size(model->recipe.labels);
    return HS_OK;
}
