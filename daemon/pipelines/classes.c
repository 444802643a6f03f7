#include "daemon/pipelines/classes.h"

#include <stdlib.h>

#include "daemon/pipelines/folder.h"

hs_status hs_list_class_names(const json_t *names, json_t **out, hs_error *err)
{
    const size_t count = json_is_array(names) ? json_array_size(names) : json_object_size(names);

    *out = json_array();
    if (count == 0 || count > HS_MAX_LABELS)
        return hs_fail(err, HS_INVALID, "it must be an object of 1 to %d labels", HS_MAX_LABELS);
    for (size_t i = 0; i < count; i++) {
        char key[sizeof "18446744073709551615"];

        snprintf(key, sizeof key, "%zu", i);

        json_t *label = json_is_array(names) ? json_array_get(names, i) : json_object_get(names, key);

        if (!json_is_number(label) && !json_is_string(label))
            return hs_fail(err, HS_INVALID, "it has no name for label %zu", i);
        hs_json_push(out, json_is_number(label) ? json_sprintf("%.15g", json_number_value(label))
                                                : json_incref(label));
    }
    return *out ? HS_OK : hs_out_of_memory(err);
}

hs_status hs_number_classes(size_t count, json_t **out, hs_error *err)
{
    *out = json_array();
    for (size_t i = 0; i < count; i++)
        hs_json_push(out, json_sprintf("LABEL_%zu", i));
    return *out ? HS_OK : hs_out_of_memory(err);
}

hs_status hs_read_class_names(const json_t *config, json_t **out, hs_error *err)
{
    const json_t *names = hs_json_field(config, "id2label");
    size_t count = 2; /* transformers' default */

    *out = NULL;
    if (names)
        return hs_list_class_names(names, out, err) == HS_OK ? HS_OK : hs_error_prefix(err, "\"id2label\"");
    HS_TRY(hs_json_field_count(config, "num_labels", HS_MAX_LABELS, &count, err));
    return hs_number_classes(count, out, err);
}

hs_status hs_tabulate_labels(const json_t *list, const char ***out, hs_error *err)
{
    *out = calloc(json_array_size(list) + 1, sizeof **out);
    if (!*out)
        return hs_out_of_memory(err);
    for (size_t i = 0; i < json_array_size(list); i++)
        (*out)[i] = json_string_value(json_array_get(list, i));
    return HS_OK;
}

hs_status hs_read_score_function(const json_t *config, size_t class_count, hs_score_function *out,
                                 hs_error *err)
{
    const char *problem = "";

    HS_TRY(hs_json_field_name(config, "problem_type", &problem, err));
    if (strcmp(problem, "regression") == 0)
        *out = HS_SCORE_LOGITS;
    else if (strcmp(problem, "multi_label_classification") == 0 || class_count == 1)
        *out = HS_SCORE_SIGMOID;
    else
        *out = HS_SCORE_SOFTMAX;
    return HS_OK;
}
