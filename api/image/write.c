/* write.c - writes the answers about photos as Hugging Face's inference API has them. */
#include "api/image/photos.h"
#include "api/text/encoder.h"

static void write_box(hs_buffer *out, const float *box)
{
    static const char *const keys[] = {",\"box\":{\"xmin\"", ",\"ymin\"", ",\"xmax\"", ",\"ymax\""};

    for (size_t i = 0; i < HS_COUNT_OF(keys); i++) {
        int32_t whole;

        hs_store_real(HS_I32, &whole, 0, box[i]);
        hs_buffer_printf(out, "%s:%d", keys[i], whole);
    }
    hs_buffer_append_text(out, "}");
}

static void write_findings(hs_buffer *out, const hs_result *result, size_t photo)
{
    const hs_task_metadata *task = &result->model->task;
    const size_t first = result->image.starts[photo];

    hs_buffer_append_text(out, "[");
    for (size_t i = first; i < result->image.starts[photo + 1]; i++) {
        const hs_finding *each = &result->image.findings[i];

        hs_buffer_append_text(out, i > first ? ",{\"label\":" : "{\"label\":");
        hs_json_write_text(out, task->labels[each->label]);
        hs_buffer_append_text(out, ",\"score\":");
        hs_write_float(out, result, each->score);
        if (task->kind == HS_OBJECT_DETECTION)
            write_box(out, each->box);
        hs_buffer_append_text(out, "}");
    }
    hs_buffer_append_text(out, "]");
}

static void write_vectors(hs_buffer *out, const hs_tensor *vectors, bool strict_json)
{
    if (vectors->shape.rank == 1) {
        hs_write_elements(out, vectors, strict_json);
        return;
    }
    hs_buffer_append_text(out, "[");
    for (size_t i = 0; i < (size_t)vectors->shape.dims[0] && !out->failed; i++) {
        const hs_tensor row = hs_tensor_row(vectors, i);

        hs_buffer_append(out, ",", i > 0);
        write_vectors(out, &row, strict_json);
    }
    hs_buffer_append_text(out, "]");
}

void hs_write_photo_answers(hs_buffer *out, const hs_result *result)
{
    const hs_image_request *request = &result->request->image;

    hs_buffer_append(out, "[", request->key != NULL);
    for (size_t i = 0; i < request->count && !out->failed; i++) {
        hs_buffer_append(out, ",", i > 0);
        if (result->image.starts) {
            write_findings(out, result, i);
        } else {
            const hs_tensor row = hs_tensor_row(&result->image.values, i);

            write_vectors(out, &row, result->strict_json);
        }
    }
    hs_buffer_append(out, "]", request->key != NULL);
}
