/* detection.c - finds the objects in a detector's outputs, with each library's own defaults. */
#include <math.h>

#include "daemon/pipelines/image/steps.h"
#include "daemon/pipelines/scores.h"

enum {
    MOST_CANDIDATES = 30000,
    MOST_SUPPRESSED_BOXES = 300,
};

struct detection {
    hs_buffer *findings;
    size_t first, classes;
    float threshold;
};

static void add(const struct detection *d, hs_finding finding)
{
    if (finding.score > d->threshold)
        hs_buffer_append(d->findings, &finding, sizeof finding);
}

/* The box is a centre and a size, whose four numbers are `step` apart. */
static void add_centred(const struct detection *d, size_t label, float score, const float *box, size_t step)
{
    const float x = box[0], y = box[step], across = box[2 * step] / 2, down = box[3 * step] / 2;

    add(d, (hs_finding){.label = label, .score = score, .box = {x - across, y - down, x + across, y + down}});
}

static size_t find_best(const float *scores, size_t count, size_t step)
{
    size_t best = 0;

    for (size_t i = 1; i < count; i++)
        best = scores[i * step] > scores[best * step] ? i : best;
    return best;
}

static void read_anchors(const struct detection *d, const float *values, size_t count, bool has_objectness)
{
    const size_t step = has_objectness ? 1 : count;

    for (size_t i = 0; i < count; i++) {
        const float *box = values + i * (has_objectness ? d->classes + 5 : 1),
                    *scores = box + (4 + has_objectness) * step;
        const size_t label = find_best(scores, d->classes, step);

        add_centred(d, label, scores[label * step] * (has_objectness ? box[4] : 1), box, step);
    }
}

static hs_status read_finished_boxes(const struct detection *d, const float *values, size_t count,
                                     hs_error *err)
{
    for (const float *row = values; row < values + count * 6; row += 6) {
        if (row[4] <= d->threshold)
            continue;
        if (!(row[5] >= 0 && row[5] < (float)d->classes) || row[5] != floorf(row[5]))
            return hs_fail(err, HS_INVALID, "the model gave class %g, but it has %zu labels", row[5],
                           d->classes);
        add(d,
            (hs_finding){.label = (size_t)row[5], .score = row[4], .box = {row[0], row[1], row[2], row[3]}});
    }
    return HS_OK;
}

static void read_queries(const struct detection *d, const hs_photo_outputs *outputs,
                         const hs_image_recipe *recipe)
{
    const size_t count = (size_t)outputs->main.shape.dims[0], width = (size_t)outputs->main.shape.dims[1];
    const bool has_one_class = recipe->boxes == HS_BOXES_DETR;

    for (size_t i = 0; i < count; i++) {
        float *scores = (float *)outputs->main.data + i * width;

        hs_store_scores(has_one_class ? HS_SCORE_SOFTMAX : HS_SCORE_SIGMOID, scores, width, scores);

        const size_t best = find_best(scores, d->classes, 1);

        for (size_t label = 0; label < d->classes; label++)
            if (!has_one_class || label == best)
                add_centred(d, label, scores[label], (const float *)outputs->other.data + i * 4, 1);
    }
    if (!has_one_class)
        hs_keep_best_findings(d->findings, d->first, recipe->most_boxes ? recipe->most_boxes : count);
}

static float area(float left, float top, float right, float bottom)
{
    return fmaxf(right - left, 0) * fmaxf(bottom - top, 0);
}

static float overlap_of(const float *a, const float *b)
{
    const float shared = area(fmaxf(a[0], b[0]), fmaxf(a[1], b[1]), fminf(a[2], b[2]), fminf(a[3], b[3]));

    return shared / (area(a[0], a[1], a[2], a[3]) + area(b[0], b[1], b[2], b[3]) - shared);
}

/* Drops each box that overlaps a better one of its class. */
static void suppress(const struct detection *d, double most_overlap)
{
    hs_keep_best_findings(d->findings, d->first, MOST_CANDIDATES);

    hs_finding *all = (hs_finding *)(void *)d->findings->data;
    size_t kept = d->first;

    for (size_t i = kept; i < hs_count_findings(d->findings) && kept - d->first < MOST_SUPPRESSED_BOXES;
         i++) {
        bool is_hidden = false;

        for (size_t k = d->first; k < kept && !is_hidden; k++)
            is_hidden = all[k].label == all[i].label && overlap_of(all[k].box, all[i].box) > most_overlap;
        if (!is_hidden)
            all[kept++] = all[i];
    }
    d->findings->length = kept * sizeof *all;
}

/* DETR's boxes are shares of the frame, and are not clipped. YOLO's are in the frame's pixels, and are. */
static void move_into_photo(const struct detection *d, const hs_image_recipe *recipe, const hs_photo *photo)
{
    const hs_framed framed = hs_place_photo(&recipe->framing, photo->size);
    const bool are_shares = recipe->boxes >= HS_BOXES_DETR;

    for (size_t i = d->first; i < hs_count_findings(d->findings); i++) {
        float *box = ((hs_finding *)(void *)d->findings->data)[i].box;

        for (int side = 0; side < 4; side++) {
            const int axis = side % 2;
            const double in_frame = box[side] * (are_shares ? (double)framed.frame[axis] : 1);

            box[side] = (float)((in_frame + (double)framed.start[axis]) / framed.scale[axis]);
            if (!are_shares)
                box[side] = fminf(fmaxf(box[side], 0), (float)photo->size[axis]);
        }
    }
}

/* The load saw one variant's shapes, and another's may differ. */
static bool has_layout(const hs_photo_outputs *outputs, hs_box_layout layout, int64_t classes)
{
    const hs_shape *shape = &outputs->main.shape;
    const int64_t fields[] = {[HS_BOXES_YOLO] = classes + 4,
                              [HS_BOXES_YOLOV5] = classes + 5,
                              [HS_BOXES_END_TO_END] = 6,
                              [HS_BOXES_DETR] = classes + 1,
                              [HS_BOXES_RT_DETR] = classes};

    return shape->rank == 2 && shape->dims[layout != HS_BOXES_YOLO] == fields[layout] &&
           (layout < HS_BOXES_DETR ||
            hs_shape_equal(&outputs->other.shape, &(hs_shape){2, {shape->dims[0], 4}}));
}

hs_status hs_detect_objects(const hs_loaded_model *loaded, hs_image_request *request, const hs_photo *photo,
                            const hs_photo_outputs *outputs, hs_error *err)
{
    const hs_image_recipe *recipe = &loaded->image->recipe;
    const hs_box_layout layout = recipe->boxes;
    const struct detection d = {.findings = &request->findings,
                                .first = hs_count_findings(&request->findings),
                                .classes = loaded->metadata.task.label_count,
                                .threshold = request->has_threshold    ? (float)request->threshold
                                             : layout >= HS_BOXES_DETR ? 0.5F
                                                                       : 0.25F};

    if (!has_layout(outputs, layout, (int64_t)d.classes))
        return hs_fail(err, HS_INVALID, "the model's output of shape %s does not have the layout \"%s\"",
                       hs_shape_text(&outputs->main.shape).text, hs_box_layout_names[layout]);

    const size_t count = (size_t)outputs->main.shape.dims[layout == HS_BOXES_YOLO];

    if (layout >= HS_BOXES_DETR) {
        read_queries(&d, outputs, recipe);
    } else if (layout == HS_BOXES_END_TO_END) {
        HS_TRY(read_finished_boxes(&d, outputs->main.data, count, err));
    } else {
        read_anchors(&d, outputs->main.data, count, layout == HS_BOXES_YOLOV5);
        suppress(&d, request->has_overlap ? request->overlap : layout == HS_BOXES_YOLOV5 ? 0.45 : 0.7);
    }
    move_into_photo(&d, recipe, photo);
    return HS_OK;
}
