/* info.c - a model as /info describes it. */
#include <stdio.h>

#include "api/tei/codec.h"

static json_t *model_type(const hs_task_metadata *task)
{
    if (task->kind == HS_FEATURE_EXTRACTION)
        return json_pack("{s{ss?}}", "embedding", "pooling", task->pooling);

    json_t *labels = json_object(), *ids = json_object();

    for (size_t i = 0; i < task->label_count; i++) {
        char id[sizeof "18446744073709551615"];

        snprintf(id, sizeof id, "%zu", i);
        hs_json_put(&labels, id, hs_json_text(task->labels[i]));
        hs_json_put_text(&ids, task->labels[i], json_integer((json_int_t)i));
    }
    return json_pack("{s{so so}}", task->kind == HS_TEXT_RANKING ? "reranker" : "classifier", "id2label",
                     labels, "label2id", ids);
}

json_t *hs_tei_info(const hs_model_metadata *model, hs_tei_limits limits)
{
    const hs_task_metadata *task = &model->task;
    const struct {
        const char *key;
        size_t value;
    } sizes[] = {
        {"max_input_length", task->max_tokens},
        {"max_batch_tokens", task->max_tokens * HS_MAX_TEXTS},
        {"max_client_batch_size", HS_MAX_TEXTS},
        {"max_concurrent_requests", limits.concurrent_requests},
        {"tokenization_workers", limits.tokenization_workers},
    };
    json_t *info =
        json_pack("{so so sn ss so ss sn sb ss}", "model_id", hs_json_text(model->id.name),
                  "served_model_name", hs_json_text(model->id.name), "model_sha", "model_dtype", "float32",
                  "model_type", model_type(task), "task", hs_model_task_names[task->kind],
                  "max_batch_requests", "auto_truncate", true, "version", PACKAGE_VERSION);

    for (size_t i = 0; i < HS_COUNT_OF(sizes); i++)
        hs_json_put(&info, sizes[i].key, json_integer((json_int_t)sizes[i].value));
    return info;
}
