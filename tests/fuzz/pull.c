/* pull.c - what `hotshape pull` reads from the hub and from its own record. */
#include "pull/record.h"
#include "tests/fuzz/fuzz.h"

struct repository {
    hs_pull_plan plan;
    const json_t *contents;
};

static hs_status read_content(hs_pull_plan *plan, const hs_remote_file *file, hs_buffer *out, hs_error *err)
{
    json_t *content = json_object_get(HS_CONTAINER_OF(plan, struct repository, plan)->contents, file->source);

    if (!hs_buffer_reserve(out, 1))
        return hs_out_of_memory(err);
    if (content)
        hs_json_write(out, json_incref(content), JSON_ENCODE_ANY);
    return HS_OK;
}

/* Whatever the hub says, each file stays within the folder, and its hash can be part of a file's name. */
static void check_plan(const hs_pull_plan *plan)
{
    HS_DEMAND(plan->model < plan->count);
    for (const hs_remote_file *file = plan->files; file < plan->files + plan->count; file++) {
        HS_DEMAND(file->path[0] && file->path[0] != '/' && file->path[0] != '.' && !strstr(file->path, "/."));
        HS_DEMAND(strcmp(file->path, "model.json") != 0 && !strpbrk(file->path, "\n\r\033"));
        HS_DEMAND(!strpbrk(file->hash.text, "./"));
    }
}

static void try_repository(const json_t *document)
{
    json_t *listing = json_object();
    struct repository repository = {
        .plan = {.listing = listing,
                 .chosen = hs_json_name(json_object_get(document, "file")),
                 .read = read_content},
        .contents = json_object_get(document, "contents"),
    };
    hs_hash_text commit;
    hs_error err;

    hs_accepted(hs_commit_read(document, &commit, &err), &err);
    hs_accepted(hs_record_check(json_object_get(document, "record"), &err), &err);
    if (hs_accepted(hs_listing_add_page(listing, json_object_get(document, "tree"), &err), &err) &&
        hs_accepted(hs_pull_plan_make(&repository.plan, &err), &err))
        check_plan(&repository.plan);
    hs_pull_plan_free(&repository.plan);
    json_decref(listing);
}

/* {"sha": ..., "tree": [...], "contents": {PATH: JSON}, "file": ..., "record": ..., "head": [LINE, ...]} */
void hs_fuzz_hub(hs_bytes input)
{
    hs_answer_head head = {0};
    json_t *document, *line;
    hs_error err;
    size_t index;

    hs_answer_head_read(&head, input.data, input.size);
    if (!hs_accepted(hs_parse_document(&(hs_buffer){.data = (char *)input.data, .length = input.size},
                                       &document, &err),
                     &err))
        return;
    json_array_foreach(json_object_get(document, "head"), index, line)
    {
        if (json_is_string(line))
            hs_answer_head_read(&head, json_string_value(line), json_string_length(line));
    }
    try_repository(document);
    json_decref(document);
}

/* An ONNX file, in a repository that also has the file "weights". */
void hs_fuzz_external_data(hs_bytes input)
{
    static const char hash[] = "0123456789012345678901234567890123456789";
    json_t *listing = json_pack("{s{sssi} s{sssi}}", "model.onnx", "oid", hash, "size", 1, "weights", "oid",
                                hash, "size", 1);
    hs_pull_plan plan = {.listing = listing};
    hs_error err;

    hs_fuzz_write("onnx/model.onnx", input);
    HS_DEMAND(hs_pull_plan_make(&plan, &err) == HS_OK);
    if (hs_accepted(hs_pull_plan_add_external_data(&plan, "onnx/model.onnx", &err), &err))
        check_plan(&plan);
    hs_pull_plan_free(&plan);
    json_decref(listing);
}
