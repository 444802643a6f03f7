#include "daemon/net/hangups.h"

#include <sys/epoll.h>
#include <unistd.h>

enum {
    MOST_AT_ONCE = 1024, /* the rest come first next time */
};

bool hs_hangups_open(hs_hangups *hangups)
{
    hangups->epoll = epoll_create1(EPOLL_CLOEXEC);
    return hangups->epoll >= 0;
}

void hs_hangups_close(hs_hangups *hangups)
{
    if (hangups->epoll >= 0)
        close(hangups->epoll);
}

/* If this fails, the socket is left to the idle timeout. */
void hs_hangups_watch(hs_hangups *hangups, int fd, void *owner)
{
    epoll_ctl(hangups->epoll, EPOLL_CTL_ADD, fd,
              &(struct epoll_event){.events = EPOLLRDHUP, .data.ptr = owner});
}

void hs_hangups_forget(hs_hangups *hangups, int fd)
{
    epoll_ctl(hangups->epoll, EPOLL_CTL_DEL, fd, NULL);
}

void hs_hangups_report(hs_hangups *hangups, hs_hangup_callback *callback)
{
    struct epoll_event closed[MOST_AT_ONCE];
    int count = epoll_wait(hangups->epoll, closed, MOST_AT_ONCE, 0);

    for (int i = 0; i < count; i++)
        callback(closed[i].data.ptr, closed[i].events & (EPOLLHUP | EPOLLERR));
}
