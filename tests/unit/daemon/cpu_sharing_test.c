#include "daemon/scheduling/cpu_sharing.h"

#include <string.h>

#include "tests/unit/daemon/parts.h"

#define MS UINT64_C(1000000)

enum {
    MOST_TASKS = 32,
};

static struct {
    hs_cpu_sharing sharing;
    hs_task_queue queues[MOST_TASKS];
    hs_task tasks[MOST_TASKS];
    size_t count;
    uint64_t now_ns, due_ns;
} rig;

static void begin(size_t cpus, bool is_strict)
{
    memset(&rig, 0, sizeof rig);
    rig.sharing = (hs_cpu_sharing){.teams = 1, .team_size = cpus, .is_strict = is_strict};
    rig.now_ns = 1;
    hs_sharing_init(&rig.sharing);
}

static void pass(uint64_t ns)
{
    rig.now_ns += ns;
    for (hs_task *task; (task = hs_sharing_choose(&rig.sharing, rig.now_ns, &rig.due_ns));)
        hs_sharing_start(&rig.sharing, task, rig.now_ns);
    hs_sharing_divide(&rig.sharing, rig.now_ns);
}

static hs_task *add(size_t queue, hs_task like)
{
    hs_task *task = &rig.tasks[rig.count++];

    *task = like;
    hs_sharing_add(&rig.sharing, &rig.queues[queue], task);
    pass(0);
    return task;
}

static hs_task *add_lasting(size_t queue, uint64_t ns)
{
    return add(queue, (hs_task){.expected_ns = ns, .can_run_alone = true});
}

static void end(hs_task *task)
{
    hs_sharing_end(&rig.sharing, task, rig.now_ns);
    pass(0);
}

static bool runs(const hs_task *task)
{
    return task->began_ns != 0;
}

START_TEST(a_long_task_lends_cpus_to_a_short_one_of_any_queue_and_gets_them_back)
{
    begin(8, false);

    hs_task *slow = add_lasting(0, 2000 * MS);

    ck_assert_int_eq(slow->cpus, 8);
    pass(100 * MS);

    hs_task *quick = add_lasting((size_t)_i, MS);

    ck_assert(runs(quick) && quick->cpus == 4 && slow->cpus == 4);
    end(quick);
    ck_assert_int_eq(slow->cpus, 8);
}

START_TEST(a_task_of_unknown_length_is_overtaken_within_10_ms)
{
    begin(2, false);
    add(0, (hs_task){0});

    const hs_task *other = add(1, (hs_task){.expected_ns = 500 * MS});

    ck_assert(!runs(other) && rig.due_ns <= rig.now_ns + 10 * MS);
    pass(rig.due_ns - rig.now_ns);
    ck_assert(runs(other));
}

START_TEST(like_tasks_of_one_queue_get_a_cpu_each_and_no_more_start)
{
    begin(2, false);
    for (int i = 0; i < 8; i++)
        add_lasting(0, 30 * MS);
    pass(10000 * MS);
    ck_assert_uint_eq(rig.sharing.running_count, 2);
    ck_assert(rig.tasks[0].cpus == 1 && rig.tasks[1].cpus == 1 && rig.due_ns == UINT64_MAX);
}

START_TEST(a_quick_task_finds_room_among_any_number_of_slow_queues)
{
    begin(2, false);
    for (size_t queue = 1; queue < 30; queue++)
        add_lasting(queue, 2000 * MS);
    pass(100 * MS);
    ck_assert_uint_lt(rig.sharing.running_count, hs_sharing_most_running(&rig.sharing));
    ck_assert(runs(add_lasting(0, MS)));
}

START_TEST(only_a_background_task_is_overtaken_under_a_strict_limit)
{
    begin(2, true);

    const hs_task *warm_up = add(0, (hs_task){.is_background = true});

    ck_assert_int_eq(warm_up->cpus, 2);

    hs_task *first = add(1, (hs_task){.expected_ns = 2000 * MS});
    hs_task *second = add(2, (hs_task){.expected_ns = MS});

    pass(1000 * MS);
    ck_assert(first->cpus == 2 && warm_up->cpus == 0 && !runs(second));
    end(first);
    end(second);
    ck_assert_int_eq(warm_up->cpus, 2);
}

START_TEST(a_task_waits_if_overtaking_might_use_up_the_memory)
{
    begin(2, false);
    hs_memory_set_limit(hs_memory_used() + 1000);

    hs_task *slow = add(0, (hs_task){.expected_ns = 2000 * MS});
    const hs_task *large = add(1, (hs_task){.expected_ns = MS, .bytes = 900});

    pass(1000 * MS);
    ck_assert(!runs(large));
    end(slow);
    hs_memory_set_limit(SIZE_MAX);
    ck_assert(runs(large));
}

Suite *hs_cpu_sharing_suite(void)
{
    Suite *suite = suite_create("cpu_sharing");
    TCase *cases = tcase_create("cpu_sharing");

    tcase_add_loop_test(cases, a_long_task_lends_cpus_to_a_short_one_of_any_queue_and_gets_them_back, 0, 2);
    tcase_add_test(cases, a_task_of_unknown_length_is_overtaken_within_10_ms);
    tcase_add_test(cases, like_tasks_of_one_queue_get_a_cpu_each_and_no_more_start);
    tcase_add_test(cases, a_quick_task_finds_room_among_any_number_of_slow_queues);
    tcase_add_test(cases, only_a_background_task_is_overtaken_under_a_strict_limit);
    tcase_add_test(cases, a_task_waits_if_overtaking_might_use_up_the_memory);
    suite_add_tcase(suite, cases);
    return suite;
}
