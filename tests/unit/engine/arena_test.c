#include "engine/compile/arena.h"
#include "tests/unit/engine/support.h"

static bool collide(const hs_extent *a, size_t offset, const hs_extent *b)
{
    return a != b && a->first <= b->last && b->first <= a->last && offset < b->offset + b->bytes &&
           b->offset < offset + a->bytes;
}

static void plan_and_check(hs_extent *buffers, size_t count)
{
    size_t total = 0;
    hs_error err;

    ASSERT_OK(hs_plan_arena(buffers, count, &total, &err));
    for (const hs_extent *a = buffers; a < buffers + count; a++) {
        if (a->offset % 64 != 0 || a->offset + a->bytes > total)
            ck_abort_msg("a buffer is misplaced");
        for (const hs_extent *b = buffers; b < a; b++)
            if (collide(a, a->offset, b))
                ck_abort_msg("two buffers overlap");
    }
}

static void make_up(hs_extent *buffers, size_t count, size_t steps, int longest)
{
    for (hs_extent *buffer = buffers; buffer < buffers + count; buffer++) {
        *buffer = (hs_extent){.bytes = hs_random_below((size_t)PICK(100, 5000)) + 1,
                              .first = (int)hs_random_below(steps)};
        buffer->last = buffer->first + (int)PICK(0, 1, 1, 2, longest);
    }
}

START_TEST(buffers_never_overlap_and_none_could_lie_lower)
{
    for (size_t round = 0; round < 200; round++) {
        hs_extent buffers[40];
        const hs_extent *end = buffers + round % 41;

        make_up(buffers, round % 41, 30, 9);
        plan_and_check(buffers, round % 41);
        for (const hs_extent *a = buffers; a < end; a++) {
            for (size_t offset = 0; offset < a->offset; offset += 64) {
                const hs_extent *b = buffers;

                while (b < end && !collide(a, offset, b))
                    b++;
                if (b == end)
                    ck_abort_msg("round %zu: a gap was missed", round);
            }
        }
    }
}

START_TEST(thousands_may_be_alive_together)
{
    static hs_extent buffers[12000];

    make_up(buffers, HS_COUNT_OF(buffers), 5000, 5000);
    plan_and_check(buffers, HS_COUNT_OF(buffers));
}

START_TEST(a_chain_needs_room_for_two)
{
    hs_extent buffers[20];
    size_t total = 0;
    hs_error err;

    for (int i = 0; i < 20; i++)
        buffers[i] = (hs_extent){.bytes = 1024, .first = i, .last = i + 1};
    ASSERT_OK(hs_plan_arena(buffers, 20, &total, &err));
    ck_assert_uint_eq(total, 2048);
}

START_TEST(sizes_that_overflow_are_refused)
{
    hs_extent buffers[] = {{.bytes = SIZE_MAX / 3}, {.bytes = SIZE_MAX / 3}, {.bytes = SIZE_MAX / 2}};
    size_t total;
    hs_error err;

    ASSERT_FAILS(hs_plan_arena(buffers, 3, &total, &err), HS_TOO_LARGE, "too large");
}

Suite *hs_arena_suite(void)
{
    return HS_SUITE("arena", buffers_never_overlap_and_none_could_lie_lower, thousands_may_be_alive_together,
                    a_chain_needs_room_for_two, sizes_that_overflow_are_refused);
}
