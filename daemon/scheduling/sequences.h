/* sequences.h - the sequences that have started, and the order of their requests.
 *
 * A job whose model has sequences enters its model's line as it arrives. Its mark may be read on any thread,
 * but it leaves the line in order, for its sequence's queue. At the head of that it has the state, and the
 * model instance that the sequence began with. What it did to the state stands only if it is answered with
 * its outputs.
 *
 * A sequence that has ended is remembered for a while, so that its next request can be told why.
 *
 * Ownership: a sequence holds a reference to its model instance.
 * Threads:   only the event loop's thread. */
#ifndef HS_DAEMON_SEQUENCES_H
#define HS_DAEMON_SEQUENCES_H

#include "daemon/model/state.h"
#include "daemon/scheduling/job.h"

enum {
    HS_OWNER_BYTES = 32
};

/* An id stands for one sequence within this. */
typedef struct hs_sequence_scope {
    hs_model_id model;          /* as the request names it */
    char owner[HS_OWNER_BYTES]; /* the hash of its key, or zeros; only needed if hs_may_be_in_sequence */
} hs_sequence_scope;

typedef struct hs_sequences {
    const hs_config *config;
    uv_loop_t *loop;
    void (*hand_back)(hs_job *job);
    void *by_name; /* for tsearch */
    LIST_HEAD(, hs_sequence_line) lines;
    TAILQ_HEAD(, hs_sequence) ended;    /* oldest first */
    TAILQ_HEAD(, hs_sequence_turn) due; /* jobs to hand back */
    size_t count, ended_count;
    uv_idle_t next_round;
    bool is_handing_back;
} hs_sequences;

void hs_sequences_start(hs_sequences *sequences, const hs_config *config, uv_loop_t *loop,
                        void (*hand_back)(hs_job *job));
/* Ends every sequence. No job may be left. This and hs_sequences_stop also accept {0}. */
void hs_sequences_clear(hs_sequences *sequences);
void hs_sequences_stop(hs_sequences *sequences);

/* The instance of some sequence that was started under this name and version, or NULL. */
hs_model_instance *hs_sequences_instance(const hs_sequences *sequences, hs_model_id model);

bool hs_may_be_in_sequence(const hs_sequences *sequences, const hs_model_instance *instance,
                           hs_model_id model);
/* Makes a new job HS_UNMARKED, if it may be in a sequence. */
hs_status hs_sequences_enter(hs_sequences *sequences, hs_job *job, const hs_sequence_scope *scope,
                             hs_error *err);
/* Where the job's mark is to be read into. */
hs_sequence_mark *hs_mark_of(hs_job *job);
/* Keeps a job that is HS_MARKED, and hands it back as HS_UNDECODED or failed. */
void hs_sequences_await_turn(hs_sequences *sequences, hs_job *job);
bool hs_awaits_turn(const hs_job *job);
/* Call this as a job that has a turn ends, before it is answered. It may add to the message of a failure. */
void hs_sequences_leave(hs_sequences *sequences, hs_job *job);

#endif
