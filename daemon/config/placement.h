/* placement.h - the choice of delegates, as a flag or a setting spells it. Any thread may call it. */
#ifndef HS_DAEMON_PLACEMENT_H
#define HS_DAEMON_PLACEMENT_H

#include "daemon/config/setting.h"

enum {
    HS_MAX_DELEGATE_NAME = 31,
};

typedef enum hs_placement_kind {
    HS_PLACEMENT_UNSET,
    HS_PLACEMENT_AUTO,
    HS_PLACEMENT_LISTED, /* "none" is the empty list */
} hs_placement_kind;

typedef struct hs_placement {
    hs_placement_kind kind;
    int count;
    char names[HS_MAX_DEVICES][HS_MAX_DELEGATE_NAME + 1];
} hs_placement;

/* Reads an hs_placement from "auto", "none", "vulkan,dnnl" or ["vulkan", "dnnl"]. */
hs_setting_reader hs_read_placement;

/* A boolean setting with which a model may override the server's. */
typedef enum hs_switch {
    HS_SWITCH_UNSET,
    HS_SWITCH_OFF,
    HS_SWITCH_ON,
} hs_switch;

hs_setting_reader hs_read_switch;

/* A delegate with its options. The fields borrow from the settings. */
typedef struct hs_profile {
    const char *delegate;
    json_t *options; /* or NULL; each is a string, a number, true or false, or an object of those */
} hs_profile;

/* Checks an object of profiles, and stores it as a json_t *. */
hs_setting_reader hs_read_profiles;
/* Finds a profile. A name that no profile has means that delegate with no options. `profiles` may be NULL. */
hs_profile hs_profile_find(json_t *profiles, const char *name);

#endif
