// epilogue.glsl - the bias, residual and activation of a convolution or a product.
#include "functions.glsl"
#include "lanes.glsl"

LANES_INPUT(2, bias)
LANES_INPUT(3, residual)

void add_in_order(inout vec4 sum, vec4 term)
{
    precise const vec4 result = sum + term;

    sum = result;
}

void write_activated(int place, vec4 sum)
{
    [[unroll]] for (int k = 0; k < lanes; k++)
        sum[k] = activate(activation, sum[k], alpha, beta);
    write(place, sum);
}
