#include "engine/import/pte/survey.h"

#include <string.h>

#include "engine/base/hash.h"
#include "engine/import/pte/schema.h"

static bool is_new(hs_pte_survey *s, const char *text, size_t size)
{
    const uint64_t hash = hs_hash_bytes(0, text, size);

    for (int i = 0; i < s->noted_count; i++)
        if (s->noted[i] == hash)
            return false;
    if (s->noted_count == HS_PTE_MOST_NOTED)
        return false;
    s->noted[s->noted_count++] = hash;
    return true;
}

void hs_pte_survey_note(hs_pte_survey *s, const char *format, ...)
{
    hs_error name;
    va_list args;

    va_start(args, format);
    hs_error_vset(&name, HS_UNSUPPORTED, format, args);
    va_end(args);
    if (s->backend)
        hs_error_append(&name, " (%s)", s->backend->title);
    if (is_new(s, name.message, strlen(name.message)))
        hs_error_append(&s->ops, "%s%s", *s->ops.message ? ", " : "", name.message);
}

hs_status hs_pte_survey_verdict(const hs_pte_survey *s, hs_error *err)
{
    return *s->ops.message
               ? hs_fail(err, HS_UNSUPPORTED, "it has ops that are not supported: %s", s->ops.message)
               : HS_OK;
}

static void survey_kernels(hs_pte_survey *s, hs_fb_vector operators)
{
    for (size_t i = 0; i < operators.count; i++) {
        const hs_fb entry = hs_fb_table_at(operators, i);
        const hs_fb_text name = hs_fb_string(entry, PTE_OPERATOR_NAME),
                         overload = hs_fb_string(entry, PTE_OPERATOR_OVERLOAD);

        if (!hs_pte_find_op(name, overload))
            hs_pte_survey_note(s, "%.*s%s%.*s", HS_FB_TEXT(name), overload.size ? "." : "",
                               HS_FB_TEXT(overload));
    }
}

/* Lists in `foreign` the back ends whose blobs cannot be read. */
static void survey_blobs(hs_pte_survey *s, hs_fb_vector delegates, hs_error *foreign)
{
    for (size_t i = 0; i < delegates.count; i++) {
        const hs_fb delegate = hs_fb_table_at(delegates, i);
        const hs_fb_text id = hs_fb_string(delegate, PTE_DELEGATE_ID);
        hs_pte_extent blob;
        hs_error damage;

        s->backend = hs_pte_find_backend(id);
        if (!s->backend && is_new(s, id.data, id.size))
            hs_error_append(foreign, "%s %.*s", *foreign->message ? " and" : "", HS_FB_TEXT(id));
        if (s->backend && s->backend->survey &&
            hs_pte_find_blob(s->program, delegate, &blob, &damage) == HS_OK)
            s->backend->survey(s, &blob);
        hs_zone_free(&s->zone);
    }
    s->backend = NULL;
}

hs_status hs_pte_refuse_unsupported(hs_pte_program *program, hs_fb plan, hs_error *err)
{
    hs_pte_survey s = {.program = program};
    hs_error foreign = {0}, of_ops;

    survey_blobs(&s, hs_fb_tables(plan, PTE_PLAN_DELEGATES), &foreign);
    survey_kernels(&s, hs_fb_tables(plan, PTE_PLAN_OPERATORS));
    if (!*foreign.message)
        return hs_pte_survey_verdict(&s, err);
    hs_error_set(err, HS_UNSUPPORTED,
                 "it was lowered to%s, whose blobs cannot be run here: export it again with "
                 "XnnpackPartitioner, or with no partitioner",
                 foreign.message);
    if (hs_pte_survey_verdict(&s, &of_ops) != HS_OK)
        hs_error_append(err, "; and %s", of_ops.message);
    return HS_UNSUPPORTED;
}
