/* fourier.h - the discrete Fourier transform, and what goes with it.
 *
 * A signal's last axis has size 1 if it is real, or 2 for the parts of a complex number. */
#ifndef HS_OPS_FOURIER_H
#define HS_OPS_FOURIER_H

#include "engine/ir/op.h"

typedef struct hs_dft_attrs {
    bool inverse;
    bool one_sided; /* the signal is real, and its spectrum is held only up to the middle */
} hs_dft_attrs;

/* x, axis, optional length to which x is cut or padded. It takes O(n log n) for any length. */
extern const hs_op hs_op_dft;

/* From [batch, samples, parts] to [batch, frames, length, parts]. */
extern const hs_op hs_op_frames;

/* Decomposition, with hs_dft_attrs: signal [batch, samples, parts], step, optional window, optional frame
 * length. Gives [batch, frames, frequencies, 2]. */
extern const hs_op hs_op_stft;

/* Triangular filters as [frequencies, bands]. Takes bands, the transform's length, the
 * sample rate, and the lowest and highest edges in hertz. */
extern const hs_op hs_op_mel_filters;

#endif
