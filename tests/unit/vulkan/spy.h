/* spy.h - stands between the delegate and the real driver. It counts objects, makes calls fail, and passes
 * the device off as a discrete GPU with limits of the test's choosing. */
#ifndef HS_TESTS_VULKAN_SPY_H
#define HS_TESTS_VULKAN_SPY_H

#include <stdbool.h>
#include <vulkan/vulkan.h>

typedef struct hs_spy {
    /* Each is the driver's own where it is 0. */
    uint32_t most_workgroups, largest_range, most_allocations;
    int creations_until_failure; /* 0 for never */
    int dropped_submission;      /* this one only signals its fence; 0 for none */
    VkResult submission_result;
    bool has_no_cached_memory; /* and is integrated, like a Raspberry Pi's GPU */

    int live_objects, live_allocations, creations, submissions, dispatches;
    int pipelines, modules_that_keep_specials;
    int barriers; /* between dispatches */
} hs_spy;

extern hs_spy hs_vulkan_spy;

#endif
