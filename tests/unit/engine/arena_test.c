#include "engine/compile/arena.h"
#include "tests/unit/engine/support.h"

START_TEST(buffers_that_are_alive_together_never_overlap)
{
    for (int round = 0; round < 200; round++) {
        hs_extent buffers[40];
        size_t total = 0;
        hs_error err;

        for (hs_extent *buffer = buffers; buffer < buffers + 40; buffer++) {
            *buffer = (hs_extent){.bytes = hs_random_below((size_t)PICK(100, 5000)) + 1,
                                  .first = (int)hs_random_below(30)};
            buffer->last = buffer->first + (int)PICK(0, 1, 1, 2, 9);
        }
        ASSERT_OK(hs_plan_arena(buffers, 40, &total, &err));
        for (const hs_extent *a = buffers; a < buffers + 40; a++) {
            if (a->offset % 64 != 0 || a->offset + a->bytes > total)
                ck_abort_msg("round %d: a buffer is misplaced", round);
            for (const hs_extent *b = buffers; b < a; b++)
                if (a->first <= b->last && b->first <= a->last && a->offset < b->offset + b->bytes &&
                    b->offset < a->offset + a->bytes)
                    ck_abort_msg("round %d: two buffers overlap", round);
        }
    }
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
    return HS_SUITE("arena", buffers_that_are_alive_together_never_overlap, a_chain_needs_room_for_two,
                    sizes_that_overflow_are_refused);
}
