#include "daemon/scheduling/packer.h"

#include <stdlib.h>

enum {
    /* A pack is closed once it has this many tokens. Fewer would spend more of a run on reading the weights,
     * and more would keep a query waiting longer. */
    FULL_TOKENS = 448,
    /* Work is not split among CPUs in smaller shares than this. */
    LEAST_SHARE = 64,
};

typedef struct hs_text_packer hs_text_packer;

typedef struct pack {
    hs_task task;
    hs_text_packer *packer;
    LIST_ENTRY(pack) link;
    atomic_bool cancel;
    const hs_token_sequence *sequences[HS_PACK_TEXTS];
    size_t count, tokens;
    hs_text_job *jobs[HS_PACK_TEXTS];
    size_t job_count;       /* while it runs; under the lock */
    size_t concluded_count; /* afterwards, the first of `jobs` are those that it must hand back */
    hs_pack_record record;
    uint64_t compute_ns;
} pack;

struct hs_text_packer {
    const hs_config *config;
    hs_model_instance *instance;
    hs_request_size size;
    hs_thread_pool *workers;
    void (*hand_back)(hs_job *job);
    LIST_HEAD(, pack) submitted, spare;
    size_t made, submitted_count;

    pthread_mutex_t lock; /* guards the rest */
    TAILQ_HEAD(, hs_text_job) waiting;
    size_t waiting_texts, waiting_tokens;
    size_t unstarted; /* packs that no worker has taken yet */
    pack packs[];
};

/* The waiting jobs. These need the lock. */

static void stop_waiting(hs_text_packer *packer, hs_text_job *texts)
{
    if (texts->waiting_tokens == 0)
        return;
    TAILQ_REMOVE(&packer->waiting, texts, link);
    packer->waiting_texts -= texts->work.sequence_count - texts->next;
    packer->waiting_tokens -= texts->waiting_tokens;
    texts->waiting_tokens = 0;
}

static bool has_room(const pack *p, const hs_text_job *texts, size_t wanted)
{
    const size_t length = texts->work.sequences[texts->next].length;

    return p->count == 0 ||
           (p->count < HS_PACK_TEXTS && p->tokens < wanted && p->tokens + length <= HS_PACK_TOKENS);
}

static void take_texts(pack *p, hs_text_job *texts, size_t wanted)
{
    hs_text_packer *packer = p->packer;

    p->jobs[p->job_count++] = texts;
    texts->running_packs++;
    if (texts->next == 0)
        texts->job->record.run_began_ns = hs_now_ns();
    do {
        const hs_token_sequence *sequence = &texts->work.sequences[texts->next++];

        p->sequences[p->count++] = sequence;
        p->tokens += sequence->length;
        texts->waiting_tokens -= sequence->length;
        packer->waiting_tokens -= sequence->length;
        packer->waiting_texts--;
    } while (texts->waiting_tokens > 0 && has_room(p, texts, wanted));
    if (texts->waiting_tokens > 0 && packer->size == HS_SMALL_REQUESTS)
        return;
    TAILQ_REMOVE(&packer->waiting, texts, link);
    if (texts->waiting_tokens > 0)
        TAILQ_INSERT_TAIL(&packer->waiting, texts, link);
}

/* Packs shrink as the work runs out, so that the CPUs finish together. */
static void form(pack *p)
{
    hs_text_packer *packer = p->packer;
    const size_t sharers =
                     packer->config->workers * packer->config->threads / (size_t)HS_MAX(p->task.cpus, 1),
                 wanted =
                     HS_MIN(HS_MAX(packer->waiting_tokens / HS_MAX(sharers, 1), LEAST_SHARE), FULL_TOKENS);

    /* A job that still waits after its turn has filled the pack. */
    for (hs_text_job *texts; (texts = TAILQ_FIRST(&packer->waiting)) && has_room(p, texts, wanted);) {
        take_texts(p, texts, wanted);
        if (texts->waiting_tokens > 0)
            break;
    }
}

/* On a worker */

static void fail(hs_text_packer *packer, hs_text_job *texts, const hs_error *err)
{
    pthread_mutex_lock(&packer->lock);
    if (texts->failure.status == HS_OK)
        texts->failure = *err;
    stop_waiting(packer, texts);
    pthread_mutex_unlock(&packer->lock);
}

/* If the pack fails, each text runs alone, so that a bad one spoils no other request. */
static void run_texts(pack *p, hs_runner runner)
{
    const hs_text_job *failed = NULL;
    hs_error err;

    if (p->count > 1 && hs_text_run(p->sequences, p->count, &runner, &p->record, &err) == HS_OK)
        return;
    for (size_t i = 0; i < p->count; i++) {
        hs_text_job *texts = HS_CONTAINER_OF(p->sequences[i]->work, hs_text_job, work);

        runner.cancel = &texts->job->cancel;
        if (texts != failed && !*runner.cancel &&
            hs_text_run(&p->sequences[i], 1, &runner, &p->record, &err) != HS_OK) {
            fail(p->packer, texts, &err);
            failed = texts;
        }
    }
}

static void leave_jobs(pack *p)
{
    pthread_mutex_lock(&p->packer->lock);
    for (size_t i = 0; i < p->job_count; i++) {
        hs_text_job *texts = p->jobs[i];

        texts->job->record.compute_ns += p->compute_ns;
        texts->is_concluding = --texts->running_packs == 0 && texts->waiting_tokens == 0;
        if (texts->is_concluding)
            p->jobs[p->concluded_count++] = texts;
    }
    p->job_count = 0;
    pthread_mutex_unlock(&p->packer->lock);
}

static void run(hs_task *task, hs_workspace *workspace)
{
    pack *p = HS_CONTAINER_OF(task, pack, task);
    const uint64_t began_ns = hs_now_ns();

    pthread_mutex_lock(&p->packer->lock);
    p->packer->unstarted--;
    form(p);
    pthread_mutex_unlock(&p->packer->lock);
    run_texts(p, (hs_runner){.workspace = workspace, .cancel = &p->cancel, .cpus = &task->cpus});
    p->compute_ns = hs_now_ns() - began_ns;
    leave_jobs(p);
    for (size_t i = 0; i < p->concluded_count; i++) {
        hs_text_job *texts = p->jobs[i];

        if (texts->failure.status != HS_OK)
            hs_job_fail(texts->job, &texts->failure);
        else if (!texts->job->cancel)
            hs_job_finish(texts->job);
    }
}

/* On the loop */

static size_t most_packs(const hs_config *config)
{
    /* With one more than can run, no CPU waits for the loop. */
    return config->workers * (config->splits_teams ? config->threads : 1) + 1;
}

static void on_run(hs_task *task);

/* As for a batch, except that earlier packs must stand for this one, which is not formed yet. */
static hs_task task_for(const hs_text_packer *packer)
{
    const hs_config *config = packer->config;
    const hs_pack_record *known = &packer->instance->packs_so_far;

    return (hs_task){.run = run,
                     .done = on_run,
                     .bytes = known->arena_bytes,
                     .can_run_alone = config->splits_teams && known->runs > 0 && !known->leaves_engine &&
                                      known->arena_bytes <= config->max_run_bytes / 2 / config->threads};
}

static bool needs_pack(hs_text_packer *packer)
{
    if (packer->submitted_count == most_packs(packer->config))
        return false;
    pthread_mutex_lock(&packer->lock);

    const bool needs =
        packer->unstarted < packer->waiting_texts &&
        (packer->unstarted == 0 || (packer->unstarted + 1) * LEAST_SHARE <= packer->waiting_tokens);

    packer->unstarted += needs;
    pthread_mutex_unlock(&packer->lock);
    return needs;
}

static void submit_packs(hs_text_packer *packer)
{
    while (needs_pack(packer)) {
        pack *p = LIST_FIRST(&packer->spare);

        if (p)
            LIST_REMOVE(p, link);
        else
            p = &packer->packs[packer->made++];
        *p = (pack){.task = task_for(packer), .packer = packer};
        LIST_INSERT_HEAD(&packer->submitted, p, link);
        packer->submitted_count++;
        hs_thread_pool_submit(packer->workers, &packer->instance->queue->running_packs[packer->size],
                              &p->task);
    }
}

static void release_job(hs_text_job *texts)
{
    void (*hand_back)(hs_job * job) = texts->job->packer->hand_back;

    texts->job->packer = NULL;
    hand_back(texts->job);
}

static void on_run(hs_task *task)
{
    pack *p = HS_CONTAINER_OF(task, pack, task);
    hs_text_packer *packer = p->packer;
    hs_model_instance *instance = packer->instance;

    instance->packs_so_far.runs += p->record.runs;
    instance->packs_so_far.arena_bytes = HS_MAX(instance->packs_so_far.arena_bytes, p->record.arena_bytes);
    instance->packs_so_far.leaves_engine |= p->record.leaves_engine;
    hs_stats_add_pack(&instance->queue->stats, &p->record, p->compute_ns);
    /* An answer may bring the next request at once, so the pack stays in use until all are sent. */
    for (size_t i = 0; i < p->concluded_count; i++)
        release_job(p->jobs[i]);
    LIST_REMOVE(p, link);
    LIST_INSERT_HEAD(&packer->spare, p, link);
    packer->submitted_count--;
    submit_packs(packer);
    if (packer->submitted_count > 0)
        return;
    instance->packers[packer->size] = NULL;
    pthread_mutex_destroy(&packer->lock);
    free(packer);
    hs_instance_release(instance);
}

static hs_text_packer *start_packer(hs_request_size size, hs_thread_pool *workers,
                                    void (*hand_back)(hs_job *job), hs_job *job)
{
    hs_text_packer *packer = malloc(sizeof *packer + most_packs(job->config) * sizeof(pack));

    if (!packer)
        return NULL;
    *packer = (hs_text_packer){.config = job->config,
                               .instance = hs_instance_retain(job->instance),
                               .size = size,
                               .workers = workers,
                               .hand_back = hand_back,
                               .lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&packer->waiting);
    return job->instance->packers[size] = packer;
}

void hs_text_packer_add(hs_thread_pool *workers, void (*hand_back)(hs_job *job), hs_job *job)
{
    hs_text_job *texts = job->texts;
    const hs_request_size size =
        texts->work.token_count <= HS_PACK_TOKENS ? HS_SMALL_REQUESTS : HS_LARGE_REQUESTS;
    hs_text_packer *packer = job->instance->packers[size];

    packer = packer ? packer : start_packer(size, workers, hand_back, job);
    if (!packer) {
        hs_error_set(&texts->failure, HS_NO_MEMORY, "out of memory");
        hs_job_fail(job, &texts->failure);
        hand_back(job);
        return;
    }
    job->packer = packer;
    texts->waiting_tokens = texts->work.token_count;
    pthread_mutex_lock(&packer->lock);
    TAILQ_INSERT_TAIL(&packer->waiting, texts, link);
    packer->waiting_texts += texts->work.sequence_count;
    packer->waiting_tokens += texts->waiting_tokens;
    pthread_mutex_unlock(&packer->lock);
    submit_packs(packer);
}

static bool is_unwanted(const pack *p)
{
    for (size_t i = 0; i < p->job_count; i++)
        if (!p->jobs[i]->job->cancel)
            return false;
    return p->job_count > 0;
}

void hs_text_packer_drop(hs_job *job)
{
    hs_text_job *texts = job->texts;
    hs_text_packer *packer = job->packer;

    pthread_mutex_lock(&packer->lock);
    stop_waiting(packer, texts);
    for (pack *p = LIST_FIRST(&packer->submitted); p; p = LIST_NEXT(p, link))
        if (is_unwanted(p))
            p->cancel = true;

    const bool is_free = texts->running_packs == 0 && !texts->is_concluding;

    pthread_mutex_unlock(&packer->lock);
    if (is_free)
        release_job(texts);
}
