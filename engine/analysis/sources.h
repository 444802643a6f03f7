/* sources.h - follows elements back through the ops that only move them, such as Slice, Concat and Gather. */
#ifndef HS_ANALYSIS_SOURCES_H
#define HS_ANALYSIS_SOURCES_H

#include "engine/analysis/bounds.h"

/* Lists of claims that together imply the one that was asked about. */
typedef struct hs_claim_sources {
    hs_claim *copied;    /* on the operands that the elements are copies of */
    hs_claim *controls;  /* on indices that come from data */
    hs_claim *strays;    /* on the result itself, where the two sides' elements come from different places */
    bool has_zeros;      /* some elements are zero on both sides */
    hs_bounds relied_on; /* holds the premises of the indices' bounds */
} hs_claim_sources;

/* Follows a claim, for which hs_made_alike is true, back through one node. Returns false if the op does more
 * than move elements. */
bool hs_find_sources(hs_proof *proof, const hs_claim *claim, hs_claim_sources *out);
/* Follows the elements of one side back through one node. Returns false if the op does more than move
 * elements. */
bool hs_find_sources_on_side(hs_proof *proof, const hs_claim *claim, hs_side side, hs_claim_sources *out);

#endif
