#include "daemon/scheduling/sequences.h"

#include <assert.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/scheduling/deadline.h"

enum {
    MOST_REMEMBERED = 4096, /* ended sequences */
};

TAILQ_HEAD(turns, hs_sequence_turn);

/* What there is for one name and version, as requests give them. It lasts while it has a turn or a sequence.
 */
typedef struct hs_sequence_line {
    LIST_ENTRY(hs_sequence_line) link;
    char name[HS_MAX_NAME + 1], version[HS_MAX_NAME + 1];
    struct turns turns; /* that have yet to join a sequence */
    TAILQ_HEAD(, hs_sequence) sequences;
} line;

/* It has no padding, and what is unused is zero. */
typedef struct full_name {
    uint64_t number, length;
    char text[HS_MAX_SEQUENCE_ID], owner[HS_OWNER_BYTES], model[HS_MAX_NAME + 1], version[HS_MAX_NAME + 1];
} full_name;

typedef struct hs_sequence {
    full_name name;
    hs_sequences *all;
    line *line;                    /* NULL while it is only remembered */
    TAILQ_ENTRY(hs_sequence) link; /* in its line, or among the ended */
    struct turns turns;
    uv_timer_t idle;

    hs_model_instance *instance; /* NULL unless it has started */
    hs_sequence_state state;
    size_t bytes;
    bool has_ended;
    hs_sequence_end end;
    double idle_seconds;
} sequence;

typedef struct hs_sequence_turn {
    TAILQ_ENTRY(hs_sequence_turn) link, due_link;
    hs_job *job;
    line *line;         /* while it is in line */
    sequence *sequence; /* afterwards, if it has an id */
    char owner[HS_OWNER_BYTES];
    hs_sequence_mark mark;
    bool is_retired; /* its model is no longer served, so it can only go on with a sequence */
    bool is_waiting, is_due, has_state;
    hs_sequence_state fresh; /* for one that starts; it replaces the old state only if it succeeds */
} turn;

static int by_name(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(full_name));
}

/* Lines */

static line *find_line(const hs_sequences *sequences, hs_model_id model)
{
    line *each = LIST_FIRST(&sequences->lines);

    while (each && (strcmp(each->name, model.name) != 0 || strcmp(each->version, model.version) != 0))
        each = LIST_NEXT(each, link);
    return each;
}

static line *add_line(hs_sequences *sequences, hs_model_id model)
{
    line *added = calloc(1, sizeof *added);

    if (!added)
        return NULL;
    snprintf(added->name, sizeof added->name, "%s", model.name);
    snprintf(added->version, sizeof added->version, "%s", model.version);
    TAILQ_INIT(&added->turns);
    TAILQ_INIT(&added->sequences);
    LIST_INSERT_HEAD(&sequences->lines, added, link);
    return added;
}

static void drop_if_empty(line *own)
{
    if (!TAILQ_EMPTY(&own->turns) || !TAILQ_EMPTY(&own->sequences))
        return;
    LIST_REMOVE(own, link);
    free(own);
}

hs_model_instance *hs_sequences_instance(const hs_sequences *sequences, hs_model_id model)
{
    const line *own = find_line(sequences, model);
    const sequence *each = own ? TAILQ_FIRST(&own->sequences) : NULL;

    while (each && !each->instance)
        each = TAILQ_NEXT(each, link);
    return each ? each->instance : NULL;
}

/* Sequences */

static void free_sequence(uv_handle_t *idle)
{
    free(HS_CONTAINER_OF(idle, sequence, idle));
}

static void forget(sequence *s)
{
    tdelete(s, &s->all->by_name, by_name);
    uv_close((uv_handle_t *)&s->idle, free_sequence);
}

static void forget_oldest(hs_sequences *sequences)
{
    sequence *oldest = TAILQ_FIRST(&sequences->ended);

    TAILQ_REMOVE(&sequences->ended, oldest, link);
    sequences->ended_count--;
    forget(oldest);
}

static void end_sequence(sequence *s, hs_sequence_end end)
{
    assert(s && s->instance);

    hs_stats *stats = &s->instance->queue->stats;

    stats->sequences--;
    stats->sequence_bytes -= s->bytes;
    stats->ended_sequences[end]++;
    s->all->count--;
    hs_sequence_state_free(&s->state);
    hs_instance_release(s->instance);
    s->instance = NULL;
    s->bytes = 0;
    s->has_ended = true;
    s->end = end;
}

/* For one that has neither a state nor a turn. Its line may then be empty. */
static void retire(sequence *s)
{
    hs_sequences *sequences = s->all;

    TAILQ_REMOVE(&s->line->sequences, s, link);
    s->line = NULL;
    if (!s->has_ended) {
        forget(s);
        return;
    }
    TAILQ_INSERT_TAIL(&sequences->ended, s, link);
    if (++sequences->ended_count > MOST_REMEMBERED)
        forget_oldest(sequences);
}

static void on_idle(uv_timer_t *idle)
{
    sequence *s = HS_CONTAINER_OF(idle, sequence, idle);
    line *own = s->line;

    end_sequence(s, HS_SEQUENCE_EXPIRED);
    retire(s);
    drop_if_empty(own);
}

/* Returns NULL if there is no memory. */
static sequence *find_or_add(hs_sequences *sequences, const turn *t)
{
    full_name name = {.number = t->mark.number, .length = t->mark.length};

    memcpy(name.text, t->mark.text, t->mark.length);
    memcpy(name.owner, t->owner, sizeof name.owner);
    memcpy(name.model, t->line->name, sizeof name.model);
    memcpy(name.version, t->line->version, sizeof name.version);

    sequence **found = tfind(&name, &sequences->by_name, by_name), *s = found ? *found : calloc(1, sizeof *s);

    if (found && s->line)
        return s;
    if (found) {
        TAILQ_REMOVE(&sequences->ended, s, link);
        sequences->ended_count--;
    } else if (s && tsearch(memcpy(&s->name, &name, sizeof name), &sequences->by_name, by_name)) {
        s->all = sequences;
        TAILQ_INIT(&s->turns);
        uv_timer_init(sequences->loop, &s->idle);
    } else {
        free(s);
        return NULL;
    }
    s->line = t->line;
    TAILQ_INSERT_TAIL(&s->line->sequences, s, link);
    return s;
}

/* Turns */

static void hand_back_due(uv_idle_t *next_round)
{
    hs_sequences *sequences = HS_CONTAINER_OF(next_round, hs_sequences, next_round);

    sequences->is_handing_back = true;
    for (turn *t; (t = TAILQ_FIRST(&sequences->due));) {
        TAILQ_REMOVE(&sequences->due, t, due_link);
        t->is_due = t->is_waiting = false;
        sequences->hand_back(t->job);
    }
    sequences->is_handing_back = false;
    uv_idle_stop(next_round);
}

/* A job may end as soon as it is handed back, so that waits until no other job is halfway through ending. */
static void make_due(hs_sequences *sequences, turn *t, hs_error *failure)
{
    if (failure)
        hs_job_fail(t->job, failure);
    else
        t->job->phase = HS_UNDECODED;
    t->is_due = true;
    TAILQ_INSERT_TAIL(&sequences->due, t, due_link);
    uv_idle_start(&sequences->next_round, hand_back_due);
}

static hs_status refuse_retired(const turn *t, hs_error *err)
{
    const hs_model_id id = t->job->instance->loaded.metadata.id;

    return hs_fail(
        err, HS_NOT_FOUND,
        "version %s of model \"%s\" is no longer served, and only finishes the sequences that it has",
        id.version, id.name);
}

static hs_status refuse_unstarted(const turn *t, hs_error *err)
{
    static const char again[] = "start it again, with \"sequence_start\"";
    const sequence *s = t->sequence;

    if (!s->has_ended)
        return hs_blame_sequence(
            &t->mark, HS_INVALID, err,
            "is unknown; its first request needs \"sequence_start\", and the later ones the "
            "same server, version and key");
    if (s->end == HS_SEQUENCE_EXPIRED)
        return hs_blame_sequence(&t->mark, HS_INVALID, err,
                                 "has expired, after %g s with no request (%s); %s", s->idle_seconds,
                                 "sequence_idle_seconds", again);
    return hs_blame_sequence(&t->mark, HS_INVALID, err, "has ended, %s; %s",
                             s->end == HS_SEQUENCE_FAILED
                                 ? "since a request was cut short while it changed the state"
                                 : "with \"sequence_end\"",
                             again);
}

static void move_job(hs_job *job, hs_model_instance *instance)
{
    hs_model_instance *old = job->instance;

    old->queue->jobs--;
    old->queue->bytes -= job->bytes;
    job->instance = hs_instance_retain(instance);
    instance->queue->jobs++;
    instance->queue->bytes += job->bytes;
    hs_instance_release(old);
}

/* For the turn at the head of its sequence's queue. A start is counted from now, so that many at once cannot
 * pass the limit. */
static hs_status give_state(hs_sequences *sequences, turn *t, hs_error *err)
{
    sequence *s = t->sequence;
    hs_job *job = t->job;

    if (t->mark.starts && t->is_retired)
        return refuse_retired(t, err);
    if (!hs_has_sequences(&job->instance->loaded) && (t->mark.starts || !(s->instance || s->has_ended)))
        return HS_OK;
    if (!t->mark.starts && !s->instance)
        return refuse_unstarted(t, err);
    if (t->mark.starts && !s->instance && sequences->count >= sequences->config->max_sequences)
        return hs_fail(err, HS_UNAVAILABLE,
                       "the server has its max_sequences of %zu; end one, or try again shortly",
                       sequences->config->max_sequences);
    if (t->mark.starts)
        sequences->count++;
    else
        move_job(job, s->instance);
    t->has_state = true;
    job->inference.sequence = t->mark.starts ? &t->fresh : &s->state;
    job->inference.sequence->mark = t->mark;
    return HS_OK;
}

static void take_next_turn(hs_sequences *sequences, sequence *s)
{
    turn *t = TAILQ_FIRST(&s->turns);
    hs_error err;

    if (t)
        make_due(sequences, t, give_state(sequences, t, &err) == HS_OK ? NULL : &err);
    else if (s->instance)
        hs_timer_start_at(&s->idle, on_idle, hs_now_ns() + (uint64_t)(s->idle_seconds * 1e9));
    else
        retire(s);
}

/* The line may then be gone. */
static void move_line(hs_sequences *sequences, line *own)
{
    for (turn *t; (t = TAILQ_FIRST(&own->turns)) && t->is_waiting;) {
        const bool has_id = hs_has_sequence_id(&t->mark);
        hs_error err;

        TAILQ_REMOVE(&own->turns, t, link);
        t->sequence = has_id ? find_or_add(sequences, t) : NULL;
        t->line = NULL;
        if (!t->sequence) {
            const hs_status status = has_id          ? hs_out_of_memory(&err)
                                     : t->is_retired ? refuse_retired(t, &err)
                                                     : HS_OK;

            make_due(sequences, t, status == HS_OK ? NULL : &err);
            continue;
        }
        uv_timer_stop(&t->sequence->idle);
        TAILQ_INSERT_TAIL(&t->sequence->turns, t, link);
        if (TAILQ_FIRST(&t->sequence->turns) == t)
            take_next_turn(sequences, t->sequence);
    }
    drop_if_empty(own);
}

bool hs_may_be_in_sequence(const hs_sequences *sequences, const hs_model_instance *instance,
                           hs_model_id model)
{
    return hs_has_sequences(&instance->loaded) || find_line(sequences, model);
}

hs_status hs_sequences_enter(hs_sequences *sequences, hs_job *job, const hs_sequence_scope *scope,
                             hs_error *err)
{
    if (!job->codec->read_parameters || !hs_may_be_in_sequence(sequences, job->instance, scope->model))
        return HS_OK;

    line *own = find_line(sequences, scope->model);
    turn *t = calloc(1, sizeof *t);

    if (t && !own)
        own = add_line(sequences, scope->model);
    if (!t || !own) {
        free(t);
        return hs_out_of_memory(err);
    }
    memcpy(t->owner, scope->owner, sizeof t->owner);
    t->job = job;
    t->line = own;
    t->is_retired = job->instance->is_replaced;
    TAILQ_INSERT_TAIL(&own->turns, t, link);
    job->turn = t;
    job->phase = HS_UNMARKED;
    return HS_OK;
}

hs_sequence_mark *hs_mark_of(hs_job *job)
{
    return &job->turn->mark;
}

void hs_sequences_await_turn(hs_sequences *sequences, hs_job *job)
{
    job->turn->is_waiting = true;
    move_line(sequences, job->turn->line);
    if (!sequences->is_handing_back)
        hand_back_due(&sequences->next_round);
}

bool hs_awaits_turn(const hs_job *job)
{
    return job->turn && job->turn->is_waiting;
}

/* Leaving */

static void keep_state(hs_sequences *sequences, turn *t)
{
    sequence *s = t->sequence;

    if (t->mark.starts) {
        if (s->instance)
            end_sequence(s, HS_SEQUENCE_FINISHED);
        s->instance = hs_instance_retain(t->job->instance);
        s->state = t->fresh;
        s->idle_seconds = s->instance->loaded.settings.sequence_idle_seconds;
        s->instance->queue->stats.sequences++;
        t->fresh = (hs_sequence_state){0};
        sequences->count++;
    }
    hs_sequence_state_commit(&s->state);
}

static void say_that_it_has_ended(hs_job *job)
{
    json_t *text = hs_message_error_text(&job->answer);
    hs_error err;

    hs_error_set(&err, job->outcome,
                 "the sequence has ended, since its state was being changed when this failed: %s",
                 text ? json_string_value(text) : "out of memory");
    json_decref(text);
    hs_message_free(&job->answer);
    job->answer = job->codec->encode_error(err.message);
}

static void settle_state(hs_sequences *sequences, turn *t)
{
    sequence *s = t->sequence;
    hs_job *job = t->job;
    const bool has_succeeded = job->responder && job->phase == HS_DONE && job->outcome == HS_OK;

    sequences->count -= t->mark.starts;
    if (has_succeeded) {
        keep_state(sequences, t);
    } else if (!t->mark.starts && !hs_sequence_state_roll_back(&s->state)) {
        end_sequence(s, HS_SEQUENCE_FAILED);
        if (job->responder)
            say_that_it_has_ended(job);
    }
    if (has_succeeded && t->mark.ends)
        end_sequence(s, HS_SEQUENCE_FINISHED);
    if (!s->instance)
        return;
    s->instance->queue->stats.sequence_bytes -= s->bytes;
    s->bytes = s->state.kept ? hs_state_bytes(s->state.kept) : 0;
    s->instance->queue->stats.sequence_bytes += s->bytes;
}

void hs_sequences_leave(hs_sequences *sequences, hs_job *job)
{
    turn *t = job->turn;
    sequence *s = t->sequence;
    line *own = s ? s->line : t->line;

    if (t->is_due)
        TAILQ_REMOVE(&sequences->due, t, due_link);
    if (s) {
        const bool was_first = TAILQ_FIRST(&s->turns) == t;

        if (t->has_state)
            settle_state(sequences, t);
        TAILQ_REMOVE(&s->turns, t, link);
        if (was_first)
            take_next_turn(sequences, s);
    } else if (own) {
        TAILQ_REMOVE(&own->turns, t, link);
    }
    if (own)
        move_line(sequences, own);
    hs_sequence_state_free(&t->fresh);
    free(t);
    job->turn = NULL;
    job->inference.sequence = NULL;
}

/* The whole */

void hs_sequences_start(hs_sequences *sequences, const hs_config *config, uv_loop_t *loop,
                        void (*hand_back)(hs_job *job))
{
    *sequences = (hs_sequences){.config = config, .loop = loop, .hand_back = hand_back};
    TAILQ_INIT(&sequences->ended);
    TAILQ_INIT(&sequences->due);
    uv_idle_init(loop, &sequences->next_round);
}

void hs_sequences_clear(hs_sequences *sequences)
{
    for (const line *own; (own = LIST_FIRST(&sequences->lines));)
        on_idle(&TAILQ_FIRST(&own->sequences)->idle);
    while (sequences->ended_count > 0)
        forget_oldest(sequences);
}

void hs_sequences_stop(hs_sequences *sequences)
{
    if (sequences->loop)
        uv_close((uv_handle_t *)&sequences->next_round, NULL);
}
