/* activation.h - systemd's socket activation: the listening sockets that systemd opened for this process, and
 * keeps open across restarts. */
#ifndef HS_DAEMON_ACTIVATION_H
#define HS_DAEMON_ACTIVATION_H

#include "hotshape/base.h"

enum {
    HS_MAX_PASSED_SOCKETS = 16,
};

typedef enum hs_socket_use {
    HS_FOR_HTTP,
    HS_FOR_GRPC,       /* its FileDescriptorName= is "grpc" */
    HS_FOR_MONITORING, /* its FileDescriptorName= is "monitor" */
    HS_SOCKET_USES,
} hs_socket_use;

typedef struct hs_passed_sockets {
    int count;
    struct {
        int fd;
        hs_socket_use use;
    } at[HS_MAX_PASSED_SOCKETS];
} hs_passed_sockets;

/* Finds the passed sockets, of which there are usually none. A descriptor that is not a listening stream
 * socket is an error. */
hs_status hs_passed_sockets_find(hs_passed_sockets *out, hs_error *err);

#endif
