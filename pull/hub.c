#include "pull/hub.h"

#include <ctype.h>

enum {
    MAX_PAGE_BYTES = 16 << 20,
    MAX_LISTING_BYTES = 64 << 20,
    MAX_PAGES = 1000,
};

struct page {
    hs_body_sink sink;
    hs_buffer text;
    hs_answer_head head;
};

static hs_path percent_encoded(const char *text, const char *spared)
{
    hs_path out = {""};

    for (size_t length = 0; *text && length + sizeof "%00" <= sizeof out.text; text++) {
        const unsigned char byte = (unsigned char)*text;
        const bool is_kept = isalnum(byte) || strchr("-._~", byte) || strchr(spared, byte);

        length += (size_t)snprintf(out.text + length, sizeof "%00", is_kept ? "%c" : "%%%02X", byte);
    }
    return out;
}

static hs_status advise_on_token(const hs_hub *hub, hs_error *err)
{
    if (*hub->options.token)
        return hs_error_append(err, "check that %s is valid and may read it", hub->options.token_source);
    return hs_error_append(err, "set HF_TOKEN to a token that may read it, or run hf auth login");
}

/* Adds the way forward to an error that `head` may be the cause of. */
static hs_status explain_refusal(const hs_hub *hub, const hs_answer_head *head, hs_error *err)
{
    const hs_error cause = *err;

    if (!head->is_from_hub || (head->status != 401 && head->status != 403 && head->status != 404))
        return err->status;
    if (strcmp(head->error_code, "RevisionNotFound") == 0)
        return hs_fail(err, HS_NOT_FOUND, "the repository has no branch, tag or commit \"%s\"",
                       hub->revision);
    if (strcmp(head->error_code, "GatedRepo") == 0)
        hs_error_set(err, HS_INVALID, "the repository is gated (%s); accept its terms on its page, and ",
                     cause.message);
    else if (head->status == 403)
        hs_error_set(err, HS_INVALID, "access is denied (%s); ", cause.message);
    else if (*hub->commit.text && head->status == 404)
        return err->status;
    else
        /* To a caller with no token, the hub answers 401 for a repository that does not exist. */
        hs_error_set(err, HS_NOT_FOUND,
                     "the repository was not found, or is private (%s); check its name, or ", cause.message);
    return advise_on_token(hub, err);
}

static hs_status write_page(hs_body_sink *sink, uint64_t offset, const char *bytes, size_t count,
                            hs_error *err)
{
    hs_buffer *text = &HS_CONTAINER_OF(sink, struct page, sink)->text;

    if (offset + count > MAX_PAGE_BYTES)
        return hs_fail(err, HS_TOO_LARGE, "the hub's answer is over %d bytes", MAX_PAGE_BYTES);
    text->length = offset;
    hs_buffer_append(text, bytes, count);
    return text->failed ? hs_out_of_memory(err) : HS_OK;
}

static hs_status get_page(hs_hub *hub, const char *url, struct page *page, json_t **out, hs_error *err)
{
    *page = (struct page){.sink.write = write_page};
    *out = NULL;

    hs_status status = hs_client_get(&hub->client, url, &page->sink, &page->head, err);

    if (status != HS_OK)
        status = explain_refusal(hub, &page->head, err);
    else if (hs_parse_document(&page->text, out, err) != HS_OK)
        status =
            hs_error_prefix(err, "%s does not answer as Hugging Face's hub does", hub->client.origin.text);
    hs_buffer_free(&page->text);
    return status;
}

static hs_status resolve_revision(hs_hub *hub, hs_error *err)
{
    const hs_path url = hs_path_of("%s/api/models/%s/revision/%s", hub->options.endpoint.text,
                                   hub->repository, percent_encoded(hub->revision, "").text);
    struct page page;
    json_t *description;

    if (!*url.text)
        return hs_fail(err, HS_INVALID, "the revision or HF_ENDPOINT is too long");
    HS_TRY(get_page(hub, url.text, &page, &description, err));

    const hs_status status = hs_commit_read(description, &hub->commit, err);

    json_decref(description);
    return status;
}

static hs_status list_files(hs_hub *hub, hs_error *err)
{
    hs_path url = hs_path_of("%s/api/models/%s/tree/%s?recursive=true&expand=false",
                             hub->options.endpoint.text, hub->repository, hub->commit.text);
    uint64_t bytes = 0;

    hub->listing = json_object();
    if (!hub->listing)
        return hs_out_of_memory(err);
    for (int pages = 0; *url.text; pages++) {
        struct page page;
        json_t *entries;

        if (pages == MAX_PAGES || bytes > MAX_LISTING_BYTES)
            return hs_fail(err, HS_TOO_LARGE, "the list of files is over %d pages or %d bytes", MAX_PAGES,
                           MAX_LISTING_BYTES);
        HS_TRY(get_page(hub, url.text, &page, &entries, err));

        const hs_status status = hs_listing_add_page(hub->listing, entries, err);

        json_decref(entries);
        HS_TRY(status);
        bytes += page.sink.length;
        url = hs_path_of("%s", page.head.next_page);
    }
    return HS_OK;
}

hs_status hs_hub_open(hs_hub *hub, const char *repository, const char *revision, hs_error *err)
{
    hub->repository = repository;
    hub->revision = revision;
    HS_TRY(hs_hub_options_read(&hub->options, err));
    HS_TRY(hs_client_open(&hub->client, &hub->options, err));
    HS_TRY(resolve_revision(hub, err));
    return list_files(hub, err);
}

hs_status hs_hub_get_file(hs_hub *hub, const char *source, hs_body_sink *sink, hs_error *err)
{
    const hs_path url = hs_path_of("%s/%s/resolve/%s/%s", hub->options.endpoint.text, hub->repository,
                                   hub->commit.text, percent_encoded(source, "/").text);
    hs_answer_head head;

    return hs_client_get(&hub->client, url.text, sink, &head, err) == HS_OK
               ? HS_OK
               : explain_refusal(hub, &head, err);
}

void hs_hub_close(hs_hub *hub)
{
    hs_client_close(&hub->client);
    json_decref(hub->listing);
    hub->listing = NULL;
}
