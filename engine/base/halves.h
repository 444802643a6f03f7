/* halves.h - FP32 numbers that FP16 or BF16 holds exactly. */
#ifndef HS_BASE_HALVES_H
#define HS_BASE_HALVES_H

#include "hotshape/base.h"

/* BF16 or FP16 if that type holds all the numbers, bit for bit; otherwise FP32. No type holds a NaN. */
hs_dtype hs_narrowest_float(const float *numbers, size_t count);

#endif
