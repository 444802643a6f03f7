/* work.h - how much arithmetic a node stands for. */
#ifndef HS_COMPILE_WORK_H
#define HS_COMPILE_WORK_H

#include "engine/ir/graph.h"

/* Of a static product, convolution or recurrence; 0 for any other node. */
double hs_node_multiply_adds(const hs_node *node);
bool hs_node_multiplies_bytes(const hs_node *node);

#endif
