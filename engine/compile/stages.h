/* stages.h - cuts a graph where data decides a shape.
 *
 * What comes before the first cut is the head, which variants compile. The rest is a short graph of late
 * steps: the ops whose shapes come from data, If and Loop, and between them stages. A stage is compiled as a
 * variant is, by the same shape rules and passes, but only when a run brings it its shapes. The subgraphs of
 * late If and Loop steps are cut in the same way, and have no head. */
#ifndef HS_COMPILE_STAGES_H
#define HS_COMPILE_STAGES_H

#include "engine/ops/control.h"

/* Cuts `graph` into its head and the rest. The rest takes the graph's inputs followed by the head's outputs,
 * and gives the graph's outputs. Both are NULL if nothing is late. The stages are added to `subgraphs`. */
hs_status hs_cut_into_stages(const hs_graph *graph, hs_subgraph **subgraphs, hs_graph **out_head,
                             hs_graph **out_rest, hs_error *err);

/* Whether a node's results depend on a request's data. `from_data` says, by id, which values do. */
bool hs_reads_data(const hs_node *node, const bool *from_data);

/* Marks the inputs of a stage that are shape tensors: their values, and not only their shapes, decide a shape
 * within it. */
hs_status hs_find_shape_tensors(const hs_graph *stage, bool *out, hs_error *err);

#endif
