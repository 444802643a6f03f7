#include "daemon/net/listener.h"

#include <errno.h>
#include <net/if.h>
#include <netdb.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "daemon/system/files.h"
#include "daemon/system/log.h"

enum {
    ACCEPTS_PER_TURN = 64, /* so that a flood of connections does not starve the open ones */
    RETRY_MS = 100,
    SOCKET_TYPE = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
};

static hs_status listen_at(const struct sockaddr *address, socklen_t length, bool is_only_ipv6, int *out,
                           hs_error *err)
{
    int fd = socket(address->sa_family, SOCKET_TYPE, 0);

    if (fd < 0)
        return hs_fail_errno(err);
    /* A restart must not have to wait for the old connections to time out. */
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (is_only_ipv6 && address->sa_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){1}, sizeof(int));
    if (bind(fd, address, length) != 0 || listen(fd, SOMAXCONN) != 0) {
        hs_status status = hs_fail_errno(err);

        close(fd);
        return status;
    }
    *out = fd;
    return HS_OK;
}

static hs_status listen_tcp(const hs_address *address, bool shares_port, int *out, hs_error *err)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found;
    int fault = getaddrinfo(address->host, address->port, &hints, &found);

    if (fault != 0)
        return hs_fail(err, HS_INVALID, "%s", gai_strerror(fault));

    /* Where a name has both, as localhost does, more clients can reach the IPv4 address. */
    const struct addrinfo *chosen = found;

    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;

    hs_status status = listen_at(chosen->ai_addr, chosen->ai_addrlen, shares_port, out, err);

    freeaddrinfo(found);
    return status;
}

/* A socket file that nobody listens on, as a killed server leaves behind. */
static bool is_stale(const struct sockaddr_un *address)
{
    struct stat status;

    if (lstat(address->sun_path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return false;

    int probe = socket(AF_UNIX, SOCKET_TYPE, 0);

    if (probe < 0)
        return false;

    bool refused =
        connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 && errno == ECONNREFUSED;

    close(probe);
    return refused;
}

static hs_status listen_unix(const char *path, int *out, hs_error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    snprintf(address.sun_path, sizeof address.sun_path, "%s", path);
    if (is_stale(&address))
        unlink(path);
    return listen_at((const struct sockaddr *)&address, sizeof address, false, out, err);
}

hs_socket_name hs_socket_name_of(int fd)
{
    union {
        struct sockaddr any;
        struct sockaddr_un local;
        struct sockaddr_storage room;
    } bound = {.room = {0}};
    socklen_t length = sizeof bound;
    char host[INET6_ADDRSTRLEN + IF_NAMESIZE], port[sizeof "65535"];
    hs_socket_name name = {.is_unix =
                               getsockname(fd, &bound.any, &length) == 0 && bound.any.sa_family == AF_UNIX};
    const char *path = bound.local.sun_path;

    name.is_loopback = hs_is_loopback(&bound.any);
    if (name.is_unix)
        snprintf(name.text, sizeof name.text, "unix:%s%.107s", *path ? "" : "@", *path ? path : path + 1);
    else if (getnameinfo(&bound.any, length, host, sizeof host, port, sizeof port,
                         NI_NUMERICHOST | NI_NUMERICSERV) == 0)
        snprintf(name.text, sizeof name.text, bound.any.sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host,
                 port);
    else
        snprintf(name.text, sizeof name.text, "descriptor %d", fd);
    return name;
}

hs_peer_name hs_peer_name_of(const struct sockaddr *address)
{
    hs_peer_name name = {"unix"};

    if (address && address->sa_family != AF_UNIX)
        getnameinfo(address,
                    address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6),
                    name.text, sizeof name.text, NULL, 0, NI_NUMERICHOST);
    return name;
}

/* Returns 0, or the errno that stopped it. */
static int accept_waiting(hs_listener *listener, int most)
{
    for (int i = 0; i < most; i++) {
        /* Every IP address fits. A Unix peer's path is cut short, and nothing reads it. */
        struct sockaddr_in6 peer = {0};
        socklen_t length = sizeof peer;
        int fd = accept4(listener->fd, (struct sockaddr *)&peer, &length, SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (fd < 0)
            return errno;
        listener->on_accept(listener->context, fd, (struct sockaddr *)&peer, HS_MIN(length, sizeof peer));
    }
    return 0;
}

static void resume(uv_timer_t *retry)
{
    hs_listener_accept(retry->data);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    hs_listener *listener = poll->data;
    int fault = accept_waiting(listener, ACCEPTS_PER_TURN);

    (void)status, (void)events;
    /* The socket stays readable through a shortage, so polling it would spin. */
    if (fault == EMFILE || fault == ENFILE || fault == ENOBUFS || fault == ENOMEM) {
        hs_log(HS_LOG_WARNING, "cannot accept connections for now: %s", uv_strerror(-fault));
        uv_poll_stop(poll);
        uv_timer_start(&listener->retry, resume, RETRY_MS, 0);
    }
}

static void close_socket(hs_listener *listener)
{
    close(listener->fd);
    if (listener->address && listener->address->unix_path)
        unlink(listener->address->unix_path);
}

hs_status hs_listener_adopt(hs_listener *listener, int fd, uv_loop_t *loop, hs_error *err)
{
    const hs_socket_name name = hs_socket_name_of(fd);
    const int fault = uv_poll_init(loop, &listener->poll, fd); /* which makes it non-blocking */

    listener->fd = fd;
    if (fault != 0) {
        close_socket(listener);
        return hs_fail(err, HS_IO, "cannot watch %s: %s", name.text, uv_strerror(fault));
    }
    uv_timer_init(loop, &listener->retry);
    listener->poll.data = listener->retry.data = listener;
    hs_log(HS_LOG_INFO, "listening on %s%s%s", name.text, listener->remark,
           listener->address ? "" : " (from systemd)");
    return HS_OK;
}

hs_status hs_listener_open(hs_listener *listener, uv_loop_t *loop, hs_error *err)
{
    const hs_address *address = listener->address;
    int fd = -1;
    hs_status status = address->unix_path ? listen_unix(address->unix_path, &fd, err)
                                          : listen_tcp(address, listener->shares_port, &fd, err);

    if (status != HS_OK)
        return hs_error_prefix(err, "cannot listen on %s", address->text);
    HS_TRY(hs_listener_adopt(listener, fd, loop, err));
    hs_listener_accept(listener);
    return HS_OK;
}

void hs_listener_accept(hs_listener *listener)
{
    if (!uv_is_closing((uv_handle_t *)&listener->poll))
        uv_poll_start(&listener->poll, UV_READABLE, on_readable);
}

void hs_listener_close(hs_listener *listener)
{
    if (uv_is_closing((uv_handle_t *)&listener->poll))
        return;
    if (listener->address)
        accept_waiting(listener, SOMAXCONN);
    uv_close((uv_handle_t *)&listener->poll, NULL);
    uv_close((uv_handle_t *)&listener->retry, NULL);
    close_socket(listener);
}
