/* determinant.h - the determinant of each square matrix in the last two axes. */
#ifndef HS_OPS_DETERMINANT_H
#define HS_OPS_DETERMINANT_H

#include "engine/ir/op.h"

extern const hs_op hs_op_determinant;

#endif
