/* ultralytics.c - reads the metadata that Ultralytics puts in an exported file. Its values are Python's str()
 * of each, as in {0: 'person', 1: "men's"}. */
#include <ctype.h>

#include "api/json/json_load.h"
#include "daemon/pipelines/classes.h"
#include "daemon/pipelines/image/recipe.h"

enum {
    USUAL_SIDE = 640,
};

static const char *property(const hs_signature *file, const char *key)
{
    for (int i = 0; i < file->property_count; i++)
        if (strcmp(file->properties[i].key, key) == 0)
            return file->properties[i].value;
    return NULL;
}

bool hs_is_from_ultralytics(const hs_signature *file)
{
    return property(file, "names") && property(file, "stride");
}

/* Python's literals as JSON. What is neither is copied, for the JSON parser to refuse. */

static const char *translate_string(const char *at, hs_buffer *out)
{
    const char quote = *at++;

    hs_buffer_append_text(out, "\"");
    for (; *at && *at != quote; at++) {
        const bool is_escape = at[0] == '\\' && at[1];

        at += is_escape;
        if (is_escape && *at == 'x')
            hs_buffer_append_text(out, "\\u00");
        else
            hs_buffer_printf(out, "%s%c", (is_escape && *at != '\'') || *at == '"' ? "\\" : "", *at);
    }
    hs_buffer_append(out, "\"", *at == quote);
    return at + (*at == quote);
}

static void translate(const char *at, hs_buffer *out)
{
    while (*at) {
        size_t length = 0;

        while (isalnum((unsigned char)at[length]))
            length++;
        if (*at == '\'' || *at == '"') {
            at = translate_string(at, out);
            continue;
        }
        if (length == 0)
            hs_buffer_append(out, *at == '(' ? "[" : *at == ')' ? "]" : at, ++length);
        else if (at[length] == ':')
            hs_buffer_printf(out, "\"%.*s\"", (int)length, at);
        else if (strncmp(at, "None", strlen("None")) == 0)
            hs_buffer_append_text(out, "null");
        else
            hs_buffer_printf(out, "%c%.*s", tolower((unsigned char)*at), (int)length - 1, at + 1);
        at += length;
    }
}

static hs_status read_value(const hs_signature *file, const char *key, json_t *values, hs_error *err)
{
    hs_buffer text = {.is_budgeted = true};
    json_t *value = NULL;

    if (!property(file, key))
        return HS_OK;
    translate(property(file, key), &text);

    const hs_status status = text.failed ? hs_out_of_memory(err)
                                         : hs_json_load(text.data ? text.data : "", text.length,
                                                        JSON_DECODE_ANY, &value, &(json_error_t){0}, err);

    hs_buffer_free(&text);
    if (status != HS_OK)
        return hs_error_prefix(err, "\"%s\"", key);
    return json_object_set_new(values, key, value) == 0 ? HS_OK : hs_out_of_memory(err);
}

/* The recipe */

/* Only YOLOv5's own exporter names no task. */
static hs_status choose_layout(hs_image_recipe *recipe, const hs_recipe_source *source, const json_t *values,
                               hs_error *err)
{
    const char *task = property(source->file, "task"), *head = property(source->file, "head");

    recipe->task = task && strcmp(task, "classify") == 0 ? HS_IMAGE_CLASSIFICATION : HS_OBJECT_DETECTION;
    if (recipe->task == HS_IMAGE_CLASSIFICATION)
        return HS_OK;
    if (task && strcmp(task, "detect") != 0)
        return hs_fail(err, HS_UNSUPPORTED,
                       "the task \"%.100s\" is not supported, only \"detect\" and \"classify\"", task);
    if (head && strcasestr(head, "detr"))
        return hs_fail(err, HS_UNSUPPORTED, "Ultralytics' own export of RT-DETR is not supported");
    if (json_is_true(json_object_get(values, "end2end")) ||
        json_is_true(json_object_get(json_object_get(values, "args"), "nms")))
        recipe->boxes = HS_BOXES_END_TO_END;
    else
        recipe->boxes = task ? HS_BOXES_YOLO : HS_BOXES_YOLOV5;
    return HS_OK;
}

static hs_status read_values(hs_image_recipe *recipe, const hs_recipe_source *source, json_t *values,
                             hs_error *err)
{
    static const char *const keys[] = {"names", "stride", "imgsz", "args", "end2end"};
    hs_sides_setting size = {.sides = {USUAL_SIDE, USUAL_SIDE}};
    size_t *sides = size.sides;

    for (size_t i = 0; i < HS_COUNT_OF(keys); i++)
        HS_TRY(read_value(source->file, keys[i], values, err));
    if (hs_list_class_names(json_object_get(values, "names"), &recipe->labels, err) != HS_OK)
        return hs_error_prefix(err, "\"names\"");
    HS_TRY(choose_layout(recipe, source, values, err));
    if (hs_json_field(values, "imgsz") &&
        hs_read_sides(NULL, hs_json_field(values, "imgsz"), &size, err) != HS_OK)
        return hs_error_prefix(err, "\"imgsz\"");
    for (int axis = HS_X; axis <= HS_Y; axis++)
        sides[axis] = source->frame[axis] > 0 ? source->frame[axis] : sides[axis];
    if (recipe->task == HS_IMAGE_CLASSIFICATION) {
        recipe->framing.fit = sides[HS_X] == sides[HS_Y] ? HS_FIT_SHORTEST : HS_FIT_SQUASH;
        memcpy(recipe->framing.size, sides, sizeof size.sides);
        memcpy(recipe->framing.crop, sides, sizeof size.sides);
        return HS_OK;
    }
    recipe->framing = hs_letterbox(sides);
    /* Listed shapes ask for the whole frame. */
    if (source->frame[HS_X] > 0 || source->frame[HS_Y] > 0 ||
        source->settings->unlisted == HS_UNLISTED_REJECT)
        return HS_OK;
    return hs_json_field_count(values, "stride", HS_MAX_IMAGE_SIDE, &recipe->framing.stride, err);
}

hs_status hs_read_ultralytics_recipe(hs_image_recipe *recipe, const hs_recipe_source *source, hs_error *err)
{
    json_t *values = json_object();
    const hs_status status = values ? read_values(recipe, source, values, err) : hs_out_of_memory(err);

    json_decref(values);
    return status;
}
