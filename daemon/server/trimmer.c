#include "daemon/server/trimmer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/system/process.h"
#include "hotshape/base.h"

enum {
    LOOK_AFTER_MS = 20,
    SLACK_SHARE = 16, /* of the budget, so that it fits in the tenth of memory that the default leaves */
    MOST_SLACK =
        256 << 20, /* with much less, busy buffers would be given up and faulted in again and again */
};

/* It is negative while the budget holds more that has never been touched. */
static int64_t uncounted_bytes(const hs_trimmer *trimmer)
{
    char fields[128] = "";
    const char *second = pread(trimmer->statm, fields, sizeof fields - 1, 0) > 0 ? strchr(fields, ' ') : NULL;
    const int64_t resident_pages = second ? strtoll(second, NULL, 10) : 0;

    return resident_pages * sysconf(_SC_PAGESIZE) - (int64_t)hs_memory_used();
}

static void on_look(uv_timer_t *look)
{
    hs_trimmer *trimmer = HS_CONTAINER_OF(look, hs_trimmer, look);
    const int64_t uncounted = uncounted_bytes(trimmer);

    trimmer->has_just_looked = true;
    trimmer->least_uncounted = HS_MIN(trimmer->least_uncounted, uncounted);
    if (uncounted - trimmer->least_uncounted <= trimmer->slack)
        return;
    hs_process_trim();
    trimmer->least_uncounted = uncounted_bytes(trimmer);
}

/* A look follows every turn of the loop but its own, so an idle server is not woken. */
static void on_activity(uv_prepare_t *activity)
{
    hs_trimmer *trimmer = HS_CONTAINER_OF(activity, hs_trimmer, activity);

    if (!trimmer->has_just_looked && !uv_is_active((uv_handle_t *)&trimmer->look))
        uv_timer_start(&trimmer->look, on_look, LOOK_AFTER_MS, 0);
    trimmer->has_just_looked = false;
}

void hs_trimmer_start(hs_trimmer *trimmer, uv_loop_t *loop, size_t max_memory_bytes)
{
    /* It stays open, since descriptors may run out just when memory does. */
    trimmer->statm = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    if (trimmer->statm < 0)
        return;
    trimmer->is_running = true;
    trimmer->slack = (int64_t)HS_MIN(max_memory_bytes / SLACK_SHARE, (size_t)MOST_SLACK);
    trimmer->least_uncounted = uncounted_bytes(trimmer);
    uv_timer_init(loop, &trimmer->look);
    uv_prepare_init(loop, &trimmer->activity);
    uv_prepare_start(&trimmer->activity, on_activity);
}

void hs_trimmer_stop(hs_trimmer *trimmer)
{
    if (!trimmer->is_running)
        return;
    trimmer->is_running = false;
    uv_close((uv_handle_t *)&trimmer->activity, NULL);
    uv_close((uv_handle_t *)&trimmer->look, NULL);
    close(trimmer->statm);
}
