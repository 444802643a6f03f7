#include "daemon/system/watch.h"

#include <math.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

/* All zeros for a file that is not there. In the records, each is followed by its path. */
struct state {
    uint64_t device, inode, size;
    struct timespec modified, changed;
};

static pthread_mutex_t growing = PTHREAD_MUTEX_INITIALIZER;

static struct state state_of(const char *path)
{
    struct stat about = {0};

    stat(path, &about);
    return (struct state){.device = about.st_dev,
                          .inode = about.st_ino,
                          .size = (uint64_t)about.st_size,
                          .modified = about.st_mtim,
                          .changed = about.st_ctim};
}

static bool is_same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool is_same(const struct state *a, const struct state *b)
{
    return a->device == b->device && a->inode == b->inode && a->size == b->size &&
           is_same_time(a->modified, b->modified) && is_same_time(a->changed, b->changed);
}

/* A file server's clock may be ahead of ours. */
static double seconds_from_now(struct timespec then)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return fabs(difftime(now.tv_sec, then.tv_sec) + (double)(now.tv_nsec - then.tv_nsec) / 1e9);
}

void hs_watch_add(hs_watch *watch, const char *path)
{
    if (!watch)
        return;

    hs_buffer *records = &watch->records;

    /* A file of external data is opened once for each tensor. */
    if (records->failed ||
        (records->length > 0 && strcmp(records->data + watch->last_at + sizeof(struct state), path) == 0))
        return;

    const struct state state = state_of(path);

    pthread_mutex_lock(&growing);
    watch->last_at = records->length;
    hs_buffer_append(records, &state, sizeof state);
    hs_buffer_append(records, path, strlen(path) + 1);
    pthread_mutex_unlock(&growing);
}

hs_watch hs_watch_copy(const hs_watch *watch)
{
    pthread_mutex_lock(&growing);

    hs_watch copy = {.records.failed = watch->records.failed, .last_at = watch->last_at};

    hs_buffer_append(&copy.records, watch->records.data, watch->records.length);
    pthread_mutex_unlock(&growing);
    return copy;
}

bool hs_watch_has_changed(const hs_watch *watch, double quiet_seconds)
{
    bool has_changed = watch->records.failed;

    for (size_t at = 0; !watch->records.failed && at < watch->records.length;) {
        const char *path = watch->records.data + at + sizeof(struct state);
        struct state before, now = state_of(path);

        memcpy(&before, watch->records.data + at, sizeof before);
        at += sizeof before + strlen(path) + 1;
        if (is_same(&before, &now))
            continue;
        if (seconds_from_now(now.changed) < quiet_seconds)
            return false;
        has_changed = true;
    }
    return has_changed;
}

void hs_watch_free(hs_watch *watch)
{
    hs_buffer_free(&watch->records);
}
