#include "daemon/models/labels.h"

#include <stdlib.h>

#include "api/names.h"

enum {
    MAX_FILE_BYTES = 64 << 20,
};

static hs_status read_lines(hs_buffer *text, json_t **out, hs_error *err)
{
    char *rest;

    HS_TRY(hs_lines_begin(text, &rest, err));
    *out = json_array();
    for (const char *line; (line = hs_lines_next(&rest));)
        hs_json_push(out, hs_json_text(line));
    return *out ? HS_OK : hs_out_of_memory(err);
}

static hs_status read_file(const hs_source *source, const char *file, hs_watch *watch, hs_labels *out,
                           hs_error *err)
{
    const hs_path path = hs_source_file(source, file);
    hs_buffer text = {0};

    hs_watch_add(watch, path.text);
    out->file = file;

    hs_status status = hs_check_regular_file(path.text, err);

    if (status == HS_OK)
        status = hs_read_whole_file(path.text, MAX_FILE_BYTES, &text, err);
    if (status == HS_OK)
        status = read_lines(&text, &out->names, err);
    hs_buffer_free(&text);
    return status == HS_OK ? HS_OK : hs_error_prefix(err, "%s", file);
}

hs_status hs_labels_read(const hs_source *source, const hs_signature *signature, json_t *setting,
                         hs_watch *watch, hs_labels **out, hs_error *err)
{
    hs_labels *labels = *out = calloc((size_t)signature->output_count + 1, sizeof *labels);
    const char *name;
    json_t *file;
    int index;

    if (!labels)
        return hs_out_of_memory(err);
    if (json_is_string(setting) && signature->output_count > 0) {
        HS_TRY(read_file(source, json_string_value(setting), watch, labels, err));
        for (int i = 1; i < signature->output_count; i++)
            labels[i] = (hs_labels){labels->file, json_incref(labels->names)};
    }
    json_object_foreach (setting, name, file) {
        HS_TRY(hs_names_find(HS_OUTPUT_NAMES(signature), name, &index, err));
        HS_TRY(read_file(source, json_string_value(file), watch, &labels[index], err));
    }
    return HS_OK;
}

void hs_labels_free(hs_labels *labels, int count)
{
    for (int i = 0; labels && i < count; i++)
        json_decref(labels[i].names);
    free(labels);
}
