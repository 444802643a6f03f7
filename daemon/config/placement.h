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

/* hs_placement, from "auto", "none", "vulkan,dnnl" or ["vulkan", "dnnl"]. */
hs_setting_reader hs_read_placement;

#endif
