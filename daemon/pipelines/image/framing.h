/* framing.h - how a photo is resized, and then cropped or padded, into the frame that a model sees. The rules
 * round as the libraries do, since a pixel's difference in size moves every sample.
 *
 * Pairs are indexed by HS_X and HS_Y.
 *
 * Threads: any thread. */
#ifndef HS_DAEMON_FRAMING_H
#define HS_DAEMON_FRAMING_H

#include "hotshape/image.h"

typedef enum hs_fit {
    HS_FIT_AS_IS,
    HS_FIT_SQUASH,
    HS_FIT_SHORTEST,  /* the shorter side becomes the size; the longer is rounded down, and limited to
                         `longest` */
    HS_FIT_WITHIN,    /* rounded down, as by transformers */
    HS_FIT_COVER,     /* rounded, as by timm */
    HS_FIT_BORDER,    /* within the size, and rounded, as by timm */
    HS_FIT_LETTERBOX, /* the same as by Ultralytics, whose arithmetic differs at a tie */
} hs_fit;

typedef struct hs_frame_rule {
    hs_fit fit;
    hs_filter filter;
    size_t size[2], longest; /* `longest` may be 0 */
    size_t crop[2];          /* the frame, taken from the middle; 0 if the frame is the resized photo */
    size_t stride;           /* if not 0, the padding is cut down by multiples of it */
    bool floors_start;       /* of a crop, as transformers does; torchvision rounds it to even */
    uint8_t fill[3];
} hs_frame_rule;

typedef struct hs_framed {
    size_t resized[2], frame[2];
    ptrdiff_t start[2]; /* of the frame within the resized photo; negative where it is padded */
    double scale[2];    /* what takes the photo's positions to the resized one's */
} hs_framed;

/* No side of the photo is 0, and none of the result. */
hs_framed hs_place_photo(const hs_frame_rule *framing, const size_t *photo);
/* Returns the frame if every photo gets the same one, or NULL. */
const size_t *hs_fixed_frame(const hs_frame_rule *framing);

#endif
