// epilogue.glsl - the bias, residual and activation of a convolution or a product.
#include "functions.glsl"
#include "lanes.glsl"

LANES_INPUT(2, bias)
LANES_INPUT(3, residual)

void finish(int place, int channel, vec4 total)
{
    precise vec4 sum = total; // so that the driver keeps the order
    vec4 y = vec4(0);

    if (HAS(HS_VK_HAS_BIAS))
        sum += bias_at(channel);
    if (HAS(HS_VK_HAS_RESIDUAL))
        sum += residual_at(place);
    [[unroll]] for (int k = 0; k < lanes; k++)
        y[k] = activate(activation, sum[k], alpha, beta);
    write(place, y);
}
