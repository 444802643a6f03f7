#include "daemon/system/activation.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef HS_HAVE_SYSTEMD

#include <systemd/sd-daemon.h>

static hs_status add(hs_passed_sockets *sockets, int fd, const char *name, hs_error *err)
{
    if (sockets->count == HS_MAX_PASSED_SOCKETS)
        return hs_fail(err, HS_INVALID, "systemd passed more than %d sockets", HS_MAX_PASSED_SOCKETS);
    if (sd_is_socket(fd, AF_UNSPEC, SOCK_STREAM, 1) <= 0)
        return hs_fail(err, HS_INVALID,
                       "descriptor %d from systemd (\"%s\") is not a listening stream socket; its unit needs "
                       "ListenStream= and Accept=no",
                       fd, name);
    sockets->at[sockets->count].fd = fd;
    sockets->at[sockets->count++].use = strcmp(name, "monitor") == 0 ? HS_FOR_MONITORING
                                        : strcmp(name, "grpc") == 0  ? HS_FOR_GRPC
                                                                     : HS_FOR_HTTP;
    return HS_OK;
}

hs_status hs_passed_sockets_find(hs_passed_sockets *out, hs_error *err)
{
    char **names = NULL;
    const int count = sd_listen_fds_with_names(0, &names);
    hs_status status = HS_OK;

    out->count = 0;
    if (count < 0)
        return hs_fail(err, HS_INVALID, "the sockets that LISTEN_FDS announces cannot be used: %s",
                       strerror(-count));
    for (int i = 0; i < count; i++) {
        if (status == HS_OK)
            status = add(out, SD_LISTEN_FDS_START + i, names[i], err);
        free(names[i]);
    }
    free(names);
    return status;
}

#else

hs_status hs_passed_sockets_find(hs_passed_sockets *out, hs_error *err)
{
    const char *meant = getenv("LISTEN_PID");

    out->count = 0;
    if (meant && strtol(meant, NULL, 10) == getpid())
        return hs_fail(err, HS_INVALID, "systemd passed sockets, but this build is --without-systemd");
    return HS_OK;
}

#endif
