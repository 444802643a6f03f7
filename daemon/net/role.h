/* role.h - who may use a route. Each role may do everything that the roles before it may. */
#ifndef HS_DAEMON_ROLE_H
#define HS_DAEMON_ROLE_H

typedef enum hs_role {
    HS_ANYONE,
    HS_MONITOR,
    HS_CLIENT,
    HS_ADMIN,
} hs_role;

#endif
