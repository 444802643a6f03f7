#include "daemon/system/spool.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 512 << 10,
    CLOSING_SECONDS = 1,
};

/* Writers fill one page while the thread empties the other. */
struct hs_spool {
    int fd;
    pthread_t thread;
    bool is_in_mid_line; /* the descriptor took only a part of the last line */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    bool is_closing;
    int open_page;
    size_t length;
    char pages[2][PAGE_BYTES];
};

static _Atomic uint64_t dropped_lines;

uint64_t hs_spool_dropped_lines(void)
{
    return dropped_lines;
}

/* Returns how much the descriptor took. Whoever shares it may have made it non-blocking. */
static size_t write_all(int fd, const char *text, size_t length)
{
    size_t done = 0;

    while (done < length) {
        const ssize_t taken = write(fd, text + done, length - done);

        if (taken > 0)
            done += (size_t)taken;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){fd, POLLOUT}, 1, -1);
        else if (errno != EINTR)
            break;
    }
    return done;
}

static void write_page(hs_spool *spool, const char *text, size_t length)
{
    if (spool->is_in_mid_line)
        spool->is_in_mid_line = write_all(spool->fd, "\n", 1) == 0;

    size_t done = spool->is_in_mid_line ? 0 : write_all(spool->fd, text, length);

    spool->is_in_mid_line |= done > 0 && text[done - 1] != '\n';
    for (; done < length; done++)
        dropped_lines += text[done] == '\n';
}

static void free_spool(hs_spool *spool)
{
    pthread_cond_destroy(&spool->changed);
    pthread_mutex_destroy(&spool->lock);
    free(spool);
}

static void *drain(void *context)
{
    hs_spool *spool = context;

    pthread_setname_np(pthread_self(), "hs-log");
    pthread_mutex_lock(&spool->lock);
    while (spool->length > 0 || !spool->is_closing) {
        const char *page = spool->pages[spool->open_page];
        const size_t length = spool->length;

        if (length == 0) {
            pthread_cond_wait(&spool->changed, &spool->lock);
            continue;
        }
        spool->open_page ^= 1;
        spool->length = 0;
        pthread_mutex_unlock(&spool->lock);
        write_page(spool, page, length);
        pthread_mutex_lock(&spool->lock);
    }
    pthread_mutex_unlock(&spool->lock);
    return NULL;
}

/* It outlives the handlers of signals, so it must take none. */
static int start_thread(hs_spool *spool)
{
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);

    const int fault = pthread_create(&spool->thread, NULL, drain, spool);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return fault;
}

hs_status hs_spool_open(int fd, hs_spool **out, hs_error *err)
{
    hs_spool *spool = calloc(1, sizeof *spool);

    if (!spool)
        return hs_out_of_memory(err);
    spool->fd = fd;
    pthread_mutex_init(&spool->lock, NULL);
    pthread_cond_init(&spool->changed, NULL);
    errno = start_thread(spool);
    if (errno != 0) {
        hs_error_set(err, HS_NO_MEMORY, "cannot start the log's thread: %m");
        free_spool(spool);
        return HS_NO_MEMORY;
    }
    *out = spool;
    return HS_OK;
}

void hs_spool_write(hs_spool *spool, const char *line, size_t length)
{
    pthread_mutex_lock(&spool->lock);
    if (length <= PAGE_BYTES - spool->length) {
        memcpy(spool->pages[spool->open_page] + spool->length, line, length);
        spool->length += length;
    } else {
        dropped_lines++;
    }
    pthread_mutex_unlock(&spool->lock);
    pthread_cond_signal(&spool->changed);
}

void hs_spool_close(hs_spool *spool)
{
    struct timespec deadline;

    if (!spool)
        return;
    pthread_mutex_lock(&spool->lock);
    spool->is_closing = true;
    pthread_mutex_unlock(&spool->lock);
    pthread_cond_signal(&spool->changed);
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CLOSING_SECONDS;
    /* A thread that is stuck in a write keeps the spool, and ends with the process. */
    if (pthread_timedjoin_np(spool->thread, NULL, &deadline) == 0)
        free_spool(spool);
}
