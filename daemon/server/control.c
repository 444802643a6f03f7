#include "daemon/server/control.h"

#include <stdlib.h>
#include <unistd.h>

/* It is one short write to an empty socket, so it cannot block. */
static void answer(int fd, bool is_done, const char *message)
{
    dprintf(fd, "%c%s", is_done ? HS_CONTROL_DONE : HS_CONTROL_FAILED, message);
    close(fd);
}

static bool may_ask(int fd)
{
    struct ucred peer;
    socklen_t length = sizeof peer;

    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

static void on_accept(void *context, int fd, const struct sockaddr *peer, socklen_t peer_length)
{
    hs_control *control = context;

    (void)peer, (void)peer_length;
    if (!may_ask(fd)) {
        answer(fd, false, "only root and the server's own user may ask for a reload");
    } else if (control->waiting_count == HS_CONTROL_CLIENTS) {
        answer(fd, false, "too many others are waiting for a reload; try again when it has ended");
    } else {
        control->waiting[control->waiting_count++] = fd;
        if (control->is_open)
            control->on_asked(control->context);
    }
}

hs_status hs_control_open(hs_control *control, uv_loop_t *loop, hs_error *err)
{
    const char *path = getenv(HS_CONTROL_VARIABLE);

    if (!path || !*path)
        return HS_OK;
    control->address.text = path;
    control->listener = (hs_listener){
        .address = &control->address, .remark = " for reloads", .on_accept = on_accept, .context = control};
    if (hs_address_parse_unix(path, &control->address, err) != HS_OK ||
        hs_listener_open(&control->listener, loop, err) != HS_OK)
        return hs_error_prefix(err, HS_CONTROL_VARIABLE);
    control->is_open = true;
    return HS_OK;
}

void hs_control_answer(hs_control *control, const hs_error *outcome)
{
    while (control->waiting_count > 0)
        answer(control->waiting[--control->waiting_count], outcome->status == HS_OK, outcome->message);
}

void hs_control_close(hs_control *control)
{
    if (!control->is_open)
        return;
    control->is_open = false;
    hs_listener_close(&control->listener);
    hs_control_answer(control, &(hs_error){.status = HS_UNAVAILABLE, .message = "the server is stopping"});
}
