/* view.h - lets a group read its input through the transposes, slices and reshapes that lead to it. */
#ifndef HS_COMPILE_VIEW_H
#define HS_COMPILE_VIEW_H

#include "engine/compile/join.h"

/* Where the elements of a tensor of some shape lie in `value`. */
typedef struct hs_view {
    hs_value *value;
    hs_shape shape;
    hs_strides strides;
} hs_view;

/* `value` as it broadcasts to `shape`. */
hs_view hs_view_of(hs_value *value, const hs_shape *shape);
/* If the view's value only rearranges another, in a way that strides can say, it becomes a view of that one
 * and the node joins the group. With `keeps_rows`, only while neighbours on the last axis stay neighbours. */
bool hs_view_step_back(hs_group *group, hs_view *view, bool keeps_rows);

#endif
