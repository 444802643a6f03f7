#include "daemon/pipelines/image/framing.h"

#include <math.h>

static void fit_shortest(const hs_frame_rule *framing, const double *photo, double *out)
{
    const int brief = photo[HS_X] <= photo[HS_Y] ? HS_X : HS_Y, other = 1 - brief;
    double side = (double)framing->size[HS_X];

    if (framing->longest > 0 && photo[other] / photo[brief] * side > (double)framing->longest)
        side = (double)framing->longest * photo[brief] / photo[other];
    out[brief] = nearbyint(side);
    out[other] = out[brief] == photo[brief] ? photo[other] : trunc(side * photo[other] / photo[brief]);
}

static double resize_side(const hs_frame_rule *framing, const double *photo, int axis, double *out_scale)
{
    const double size[] = {(double)framing->size[HS_X], (double)framing->size[HS_Y]};
    const double across = photo[HS_X] / size[HS_X], down = photo[HS_Y] / size[HS_Y];
    const double within = fmin(size[HS_X] / photo[HS_X], size[HS_Y] / photo[HS_Y]);
    double both[2];

    switch (framing->fit) {
    case HS_FIT_SQUASH:
        return size[axis];
    case HS_FIT_SHORTEST:
        fit_shortest(framing, photo, both);
        return both[axis];
    case HS_FIT_WITHIN:
        return trunc(photo[axis] * within);
    case HS_FIT_COVER:
        return nearbyint(photo[axis] / fmin(across, down));
    case HS_FIT_BORDER:
        return nearbyint(photo[axis] / fmax(across, down));
    case HS_FIT_LETTERBOX:
        *out_scale = within;
        return nearbyint(photo[axis] * within);
    case HS_FIT_AS_IS:
        break;
    }
    return photo[axis];
}

hs_framed hs_place_photo(const hs_frame_rule *framing, const size_t *photo)
{
    const double sides[] = {(double)photo[HS_X], (double)photo[HS_Y]};
    hs_framed out = {0};

    for (int axis = HS_X; axis <= HS_Y; axis++) {
        const size_t resized = (size_t)fmax(resize_side(framing, sides, axis, &out.scale[axis]), 1);
        size_t frame = framing->crop[axis] ? framing->crop[axis] : resized;

        if (framing->stride > 0 && frame > resized)
            frame = resized + (frame - resized) % framing->stride;

        const double middle = ((double)resized - (double)frame) / 2;

        out.resized[axis] = resized;
        out.frame[axis] = frame;
        out.start[axis] = (ptrdiff_t)(framing->floors_start ? floor(middle)
                                      : middle < 0          ? trunc(middle)
                                                            : nearbyint(middle));
        if (out.scale[axis] == 0)
            out.scale[axis] = (double)resized / sides[axis];
    }
    return out;
}

const size_t *hs_fixed_frame(const hs_frame_rule *framing)
{
    if (framing->crop[HS_X] > 0)
        return framing->stride > 0 ? NULL : framing->crop;
    return framing->fit == HS_FIT_SQUASH ? framing->size : NULL;
}
