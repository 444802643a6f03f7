#include "daemon/server/job.h"

#include <stdlib.h>

#include "api/attachments.h"

void hs_answer_counted(hs_stats *stats, hs_exchange *exchange, hs_reply reply)
{
    if (reply.status == HS_HTTP_INTERNAL && !reply.body.failed)
        hs_log(HS_LOG_ERROR, "request %s to %s: %.*s", exchange->request_id, exchange->path,
               (int)reply.body.length, reply.body.data);
    hs_stats_add_answer(stats, reply.body.failed ? HS_HTTP_UNAVAILABLE : reply.status,
                        hs_now_ns() - exchange->began_ns);
    hs_http_answer(exchange, reply);
}

hs_job *hs_job_create(hs_edition *edition, hs_protocol protocol, hs_exchange *exchange)
{
    const hs_config *config = edition->entry->repository->config;
    hs_job *job = malloc(sizeof *job);

    if (!job)
        return NULL;
    *job = (hs_job){
        .edition = edition,
        .exchange = exchange,
        .body = exchange->body,
        .inference = {.config = config,
                      .served = &edition->served,
                      .protocol = protocol,
                      .body = hs_body_view(&exchange->body),
                      .answer_coding = config->compress_answers ? exchange->accepted_coding : HS_IDENTITY},
        .began_ns = exchange->began_ns,
        .arrived_ns = hs_now_ns(),
    };
    exchange->body = (hs_body){0};
    edition->references++;
    edition->entry->backlog.jobs++;
    return job;
}

void hs_job_weigh(hs_job *job)
{
    hs_backlog *backlog = &job->edition->entry->backlog;

    if (job->inference.stage != HS_UNDECODED && !hs_inference_needs_body(&job->inference))
        hs_body_free(&job->body);
    backlog->bytes -= job->bytes;
    job->bytes = job->body.length + hs_inference_bytes(&job->inference);
    backlog->bytes += job->bytes;
}

static void answer(hs_job *job, hs_reply reply)
{
    if (job->exchange)
        hs_answer_counted(&job->edition->entry->stats, job->exchange, reply);
    else
        hs_reply_free(&reply);
    job->exchange = NULL;
}

void hs_job_answer_early(hs_job *job, const hs_error *reason)
{
    answer(job, hs_reply_error(reason));
}

static void free_job(uv_handle_t *deadline)
{
    free(HS_CONTAINER_OF(deadline, hs_job, deadline));
}

void hs_job_finish(hs_job *job)
{
    hs_entry *entry = job->edition->entry;

    /* An earlier request may have left the arenas far larger than any needs now. */
    if (job->inference.lacked_memory)
        hs_thread_pool_shed_memory(entry->repository->pools->workers);
    hs_stats_add_inference(&entry->stats, &job->inference, job->arrived_ns, job->edition == entry->edition);
    answer(job, job->inference.reply);
    entry->backlog.jobs--;
    entry->backlog.new_jobs -= job->is_new;
    entry->backlog.bytes -= job->bytes;
    hs_inference_free(&job->inference);
    hs_body_free(&job->body);
    hs_edition_release(job->edition);
    if (job->has_timer)
        uv_close((uv_handle_t *)&job->deadline, free_job);
    else
        free(job);
}
