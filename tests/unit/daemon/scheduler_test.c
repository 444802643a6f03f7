/* scheduler_test.c - the scheduler and the batcher, with a responder in place of any transport.
 *
 * A task that waits on a semaphore holds the only worker, so what is queued behind it is known. */
#include <string.h>

#include "api/oip/codec.h"
#include "daemon/repository/load.h"
#include "daemon/scheduling/scheduler.h"
#include "tests/unit/daemon/parts.h"

enum {
    PIXELS = 64, /* in each of the demo's images */
    MOST_CLIENTS = 4,
};

typedef struct client {
    hs_responder responder;
    int answers;
    hs_status outcome;
    json_t *answer;
} client;

static struct {
    uv_loop_t loop;
    hs_config config;
    hs_devices devices;
    hs_source source;
    hs_body_limits limits;
    hs_thread_pools pools;
    hs_scheduler scheduler;
    hs_model_queue queue;
    hs_model_instance instance;
    bool is_disposed;
    hs_task blocker;
    hs_task_queue blockers;
    sem_t has_begun, may_end;
    client clients[MOST_CLIENTS];
} rig;

static hs_error err;

#define ASSERT_OK(call) ck_assert_msg((call) == HS_OK, "%s", err.message)

static void receive(hs_responder *responder, hs_status outcome, hs_message message)
{
    client *c = HS_CONTAINER_OF(responder, client, responder);

    c->answers++;
    c->outcome = outcome;
    c->answer = json_loadb(message.body.data, message.body.length, 0, NULL);
    hs_message_free(&message);
}

static void note_disposal(hs_model_instance *instance)
{
    (void)instance;
    rig.is_disposed = true;
}

static void load_digits(const char *settings)
{
    hs_loader loader = {.config = &rig.config, .devices = &rig.devices};

    ASSERT_OK(hs_source_init(&rig.source, NULL, HS_DEMO_MODEL, &err));
    rig.source.configured = json_loads(settings, 0, NULL);
    hs_stats_init(&rig.queue.stats);
    hs_instance_init(&rig.instance, &rig.queue, note_disposal);
    ASSERT_OK(hs_workspace_create(&loader.runner.workspace, &err));
    ASSERT_OK(hs_load(&loader, &rig.source, &rig.instance.loaded, NULL, &err));
    hs_workspace_free(loader.runner.workspace);
    json_decref(rig.source.configured);
}

/* The model has variants of 1, 2 and 4 rows. */
static void start(size_t max_queue, size_t max_delay_us)
{
    char settings[200];

    memset(&rig, 0, sizeof rig);
    hs_config_init(&rig.config);
    rig.config.file = "hotshape.json"; /* where the settings below would be */
    rig.config.max_queue = max_queue;
    hs_config_complete(&rig.config, (hs_resources){.cpus = 1, .memory_bytes = 1 << 30});
    rig.limits = (hs_body_limits){.max_body_bytes = 1 << 20, .max_bytes_in_flight = 1 << 20};
    snprintf(settings, sizeof settings,
             "{\"dims\": {\"batch\": [1, 2, 4]}, \"delegates\": \"none\", "
             "\"batching\": {\"dim\": \"batch\", \"max_size\": 4, \"max_delay_us\": %zu}}",
             max_delay_us);
    load_digits(settings);
    ck_assert_int_eq(uv_loop_init(&rig.loop), 0);

    const hs_cpu_sharing one_thread = {.teams = 1, .team_size = 1, .is_strict = true};

    ASSERT_OK(hs_thread_pool_start(&rig.loop, "worker", one_thread, &rig.pools.workers, &err));
    ASSERT_OK(hs_thread_pool_start(&rig.loop, "decoder", one_thread, &rig.pools.decoders, &err));
    ASSERT_OK(hs_thread_pool_start(&rig.loop, "compiler", one_thread, &rig.pools.compilers, &err));
    ASSERT_OK(hs_scheduler_start(&rig.scheduler, &rig.config, &rig.loop, &rig.pools, &err));
    sem_init(&rig.has_begun, 0, 0);
    sem_init(&rig.may_end, 0, 0);
}

static void run_until_empty(void)
{
    while (rig.queue.jobs > 0)
        uv_run(&rig.loop, UV_RUN_ONCE);
}

/* Every job must have given back all that it held. */
static void stop(void)
{
    hs_thread_pool *const pools[] = {rig.pools.workers, rig.pools.decoders, rig.pools.compilers};

    for (size_t i = 0; i < HS_COUNT_OF(pools); i++) {
        while (!hs_thread_pool_is_idle(pools[i]))
            uv_run(&rig.loop, UV_RUN_ONCE);
        hs_thread_pool_stop(pools[i]);
    }
    ck_assert(rig.queue.jobs == 0 && rig.queue.new_jobs == 0 && rig.queue.bytes == 0);
    ck_assert_uint_eq(rig.limits.bytes_in_flight, 0);
    ck_assert_uint_eq(rig.instance.references, !rig.is_disposed);
    hs_scheduler_stop(&rig.scheduler);
    uv_run(&rig.loop, UV_RUN_DEFAULT);
    ck_assert_int_eq(uv_loop_close(&rig.loop), 0);
    for (int i = 0; i < MOST_CLIENTS; i++)
        json_decref(rig.clients[i].answer);
    hs_loaded_model_free(&rig.instance.loaded);
    hs_stats_free(&rig.queue.stats);
    hs_devices_close(&rig.devices);
    hs_config_free(&rig.config);
}

static void block(hs_task *task, hs_workspace *workspace)
{
    (void)task, (void)workspace;
    sem_post(&rig.has_begun);
    sem_wait(&rig.may_end);
}

static void do_nothing(hs_task *task)
{
    (void)task;
}

static void hold_worker(void)
{
    rig.blocker = (hs_task){.run = block, .done = do_nothing};
    hs_thread_pool_submit(rig.pools.workers, &rig.blockers, &rig.blocker);
    sem_wait(&rig.has_begun);
}

static void free_worker(void)
{
    sem_post(&rig.may_end);
    run_until_empty();
}

static client *send_text(int index, const char *text)
{
    const hs_framing framing = {.has_body = true, .content_length = strlen(text), .json_length = HS_ALL_JSON};
    client *c = &rig.clients[index];
    hs_body body;

    c->responder = (hs_responder){.send = receive, .began_ns = hs_now_ns()};
    ASSERT_OK(hs_body_begin(&body, &rig.limits, &framing, &err));
    ASSERT_OK(hs_body_append(&body, text, strlen(text), &err));
    hs_scheduler_submit(&rig.scheduler, &(hs_submission){.instance = &rig.instance,
                                                         .codec = &hs_oip_codec,
                                                         .responder = &c->responder,
                                                         .body = &body});
    hs_body_free(&body);
    return c;
}

/* Blank images, with the client's index as the request's id. */
static client *send_rows(int index, int rows, int timeout_us)
{
    hs_buffer text = {0};

    hs_buffer_printf(&text,
                     "{\"id\": \"%d\", \"parameters\": {\"timeout\": %d}, \"inputs\": [{\"name\": \"image\", "
                     "\"datatype\": \"FP32\", \"shape\": [%d, 8, 8], \"data\": [0",
                     index, timeout_us, rows);
    for (int i = 1; i < rows * PIXELS; i++)
        hs_buffer_append_text(&text, ",0");
    hs_buffer_append(&text, "]}]}", sizeof "]}]}");

    client *c = send_text(index, text.data);

    hs_buffer_free(&text);
    return c;
}

static void assert_answered(const client *c, int rows, const char *variant)
{
    const char *id, *ran_on;
    int answered_rows;

    ck_assert_int_eq(c->answers, 1);
    ck_assert_int_eq(c->outcome, HS_OK);
    ck_assert_int_eq(json_unpack(c->answer, "{ss s{ss} s[{s[i]}]}", "id", &id, "parameters", "variant",
                                 &ran_on, "outputs", "shape", &answered_rows),
                     0);
    ck_assert_int_eq(id[0] - '0', c - rig.clients);
    ck_assert_int_eq(answered_rows, rows);
    ck_assert_str_eq(ran_on, variant);
}

static void assert_refused(const client *c, hs_status outcome, const char *words)
{
    ck_assert_int_eq(c->answers, 1);
    ck_assert_int_eq(c->outcome, outcome);
    ck_assert_ptr_nonnull(strstr(json_string_value(json_object_get(c->answer, "error")), words));
    ck_assert_uint_eq(rig.queue.stats.requests[hs_outcome_of(outcome)], 1);
}

START_TEST(jobs_that_wait_together_share_a_run_until_it_is_full)
{
    start(8, 0);
    hold_worker();
    for (int i = 0; i < 3; i++)
        send_rows(i, i == 0 ? 1 : 2, 0);
    free_worker();
    assert_answered(&rig.clients[0], 1, "image=4x8x8");
    assert_answered(&rig.clients[1], 2, "image=4x8x8");
    assert_answered(&rig.clients[2], 2, "image=2x8x8");
    ck_assert_uint_eq(rig.queue.stats.batch_rows.count, 2);
    ck_assert_uint_eq(rig.queue.stats.padding_elements, PIXELS);
    stop();
}

START_TEST(a_held_batch_goes_once_it_is_full)
{
    start(8, 60000000);

    const client *first = send_rows(0, 2, 0);

    uv_run(&rig.loop, UV_RUN_NOWAIT);
    ck_assert(first->answers == 0 && hs_thread_pool_is_idle(rig.pools.workers));
    send_rows(1, 2, 0);
    run_until_empty();
    assert_answered(first, 2, "image=4x8x8");
    stop();
}

START_TEST(a_held_batch_goes_once_it_is_due)
{
    start(8, 200);
    send_rows(0, 1, 0);
    run_until_empty();
    assert_answered(&rig.clients[0], 1, "image=1x8x8");
    stop();
}

START_TEST(a_shape_that_must_be_judged_goes_by_way_of_a_compiler)
{
    start(8, 0);
    send_rows(0, 3, 0);
    ck_assert_uint_eq(rig.queue.new_jobs, 1);
    run_until_empty();
    assert_answered(&rig.clients[0], 3, "image=4x8x8");
    stop();
}

START_TEST(a_bad_request_is_refused_in_its_codecs_words)
{
    start(8, 0);
    assert_refused(send_text(0, "{\"inputs\": 3}"), HS_INVALID, "inputs");
    stop();
}

START_TEST(a_full_queue_refuses_at_once)
{
    start(1, 0);
    hold_worker();
    send_rows(0, 1, 0);
    send_rows(1, 1, 0);
    assert_refused(send_rows(2, 1, 0), HS_UNAVAILABLE, "max_queue");
    free_worker();
    assert_answered(&rig.clients[1], 1, "image=2x8x8");
    stop();
}

START_TEST(a_client_that_leaves_is_taken_out_of_its_batch)
{
    start(8, 0);
    hold_worker();
    for (int i = 0; i < 3; i++)
        send_rows(i, 1, 0);
    hs_responder_lose(&rig.clients[1].responder, _i ? HS_SERVER_STOPPED : HS_CLIENT_LEFT);
    ck_assert_uint_eq(rig.queue.jobs, 2);
    free_worker();
    ck_assert_int_eq(rig.clients[1].answers, 0);
    assert_answered(&rig.clients[0], 1, "image=2x8x8");
    assert_answered(&rig.clients[2], 1, "image=2x8x8");
    ck_assert_uint_eq(rig.queue.stats.requests[_i ? HS_OUTCOME_UNAVAILABLE : HS_OUTCOME_CLIENT_LEFT], 1);
    stop();
}

START_TEST(a_job_is_answered_at_its_deadline_though_the_worker_is_busy)
{
    start(8, 0);
    hold_worker();
    send_rows(0, 1, 5000);
    run_until_empty();
    assert_refused(&rig.clients[0], HS_CANCELLED, "\"timeout\"");
    free_worker();
    stop();
}

START_TEST(a_replaced_instance_lasts_until_its_last_job_ends)
{
    start(8, 0);
    hold_worker();
    send_rows(0, 1, 0);
    hs_instance_release(&rig.instance);
    ck_assert(!rig.is_disposed);
    free_worker();
    ck_assert(rig.is_disposed);
    assert_answered(&rig.clients[0], 1, "image=1x8x8");
    stop();
}

Suite *hs_scheduler_suite(void)
{
    Suite *suite = suite_create("scheduler");
    TCase *cases = tcase_create("scheduler");

    tcase_set_timeout(cases, 60); /* only so that a hang ends the test */
    tcase_add_test(cases, jobs_that_wait_together_share_a_run_until_it_is_full);
    tcase_add_test(cases, a_held_batch_goes_once_it_is_full);
    tcase_add_test(cases, a_held_batch_goes_once_it_is_due);
    tcase_add_test(cases, a_shape_that_must_be_judged_goes_by_way_of_a_compiler);
    tcase_add_test(cases, a_bad_request_is_refused_in_its_codecs_words);
    tcase_add_test(cases, a_full_queue_refuses_at_once);
    tcase_add_loop_test(cases, a_client_that_leaves_is_taken_out_of_its_batch, 0, 2);
    tcase_add_test(cases, a_job_is_answered_at_its_deadline_though_the_worker_is_busy);
    tcase_add_test(cases, a_replaced_instance_lasts_until_its_last_job_ends);
    suite_add_tcase(suite, cases);
    return suite;
}
