#include "daemon/net/linger.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LINGER_MS = 30 * 1000,
};

struct hs_lingerer {
    LIST_ENTRY(hs_lingerer) link;
    hs_lingering *set;
    uv_poll_t poll;
    int fd;
    uint64_t deadline_ms;
};

static void on_closed(uv_handle_t *poll)
{
    free(poll->data);
}

static void finish(struct hs_lingerer *lingerer)
{
    LIST_REMOVE(lingerer, link);
    lingerer->set->count--;
    uv_close((uv_handle_t *)&lingerer->poll, on_closed);
    close(lingerer->fd);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct hs_lingerer *lingerer = poll->data;
    char ignored[1 << 16];
    ssize_t length = read(lingerer->fd, ignored, sizeof ignored);

    (void)events;
    if (status != 0 || length == 0 || (length < 0 && errno != EAGAIN))
        finish(lingerer);
}

void hs_linger(hs_lingering *set, uv_loop_t *loop, int fd)
{
    struct hs_lingerer *lingerer = set->count < HS_MAX_LINGERING ? malloc(sizeof *lingerer) : NULL;

    if (!lingerer || uv_poll_init(loop, &lingerer->poll, fd) != 0) {
        free(lingerer);
        close(fd);
        return;
    }
    shutdown(fd, SHUT_WR);
    lingerer->set = set;
    lingerer->fd = fd;
    lingerer->deadline_ms = uv_now(loop) + LINGER_MS;
    lingerer->poll.data = lingerer;
    LIST_INSERT_HEAD(&set->sockets, lingerer, link);
    set->count++;
    uv_poll_start(&lingerer->poll, UV_READABLE, on_readable);
}

void hs_linger_expire(hs_lingering *set, uint64_t now_ms)
{
    for (struct hs_lingerer *lingerer = LIST_FIRST(&set->sockets), *next; lingerer; lingerer = next) {
        next = LIST_NEXT(lingerer, link);
        if (lingerer->deadline_ms <= now_ms)
            finish(lingerer);
    }
}
