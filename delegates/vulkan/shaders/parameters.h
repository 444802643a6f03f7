/* parameters.h - each shader's specialisation constants, and the codes that they take. Both C and GLSL read
 * it.
 *
 * A field is an INT, a REAL, or a LIST of eight INTs. Its number counts 32-bit words from the start, and is
 * its constant's id. Word 0 is always the width of a workgroup. */
#ifndef HS_VULKAN_PARAMETERS_H
#define HS_VULKAN_PARAMETERS_H

/* clang-format off */

/* Three inputs that are broadcast to `dims`. For map_reals and map_integers. */
#define HS_VK_MAP_FIELDS \
    INT(1, count) INT(2, function) REAL(3, alpha) REAL(4, beta) \
    LIST(5, dims) LIST(13, x_strides) LIST(21, y_strides) LIST(29, z_strides)

#define HS_VK_COPY_FIELDS \
    INT(1, count) INT(2, from_offset) INT(3, to_offset) \
    LIST(4, dims) LIST(12, from_strides) LIST(20, to_strides)

/* Along each axis, `before` new elements are followed by `kept` of the input's. */
#define HS_VK_PAD_FIELDS \
    INT(1, count) INT(2, mode) INT(3, has_filler) INT(4, offset) \
    LIST(5, dims) LIST(13, strides) LIST(21, before) LIST(29, kept)

/* Each output element has one offset in the data and one in the indices. It reads `depth` indices there,
 * which select along axes that have these `sizes` and `steps`. */
#define HS_VK_GATHER_FIELDS \
    INT(1, count) INT(2, depth) \
    LIST(3, dims) LIST(11, data_strides) LIST(19, index_strides) LIST(27, sizes) LIST(35, steps)

#define HS_VK_BLEND_FIELDS \
    INT(1, count) INT(2, slices_in) INT(3, slices_out) INT(4, inner) INT(5, taps)

/* A window over three spatial axes, and an epilogue. A group has `depth` inputs and `filters` outputs. */
#define HS_VK_WINDOW_FIELDS \
    INT(1, pixels) INT(2, in_channels) INT(3, out_channels) INT(4, depth) INT(5, filters) INT(6, function) \
    INT(7, has_bias) INT(8, has_residual) INT(9, activation) REAL(10, alpha) REAL(11, beta) \
    LIST(12, in_sizes) LIST(20, out_sizes) LIST(28, taps) LIST(36, strides) LIST(44, dilations) \
    LIST(52, before) LIST(60, after)

/* A batch of products, each `pixels` by `filters`. A workgroup's threads stand in rows of `across`, and each
 * computes `rows` by 4 results. */
#define HS_VK_PRODUCT_FIELDS \
    HS_VK_WINDOW_FIELDS INT(68, batch) INT(69, y_step) INT(70, across) INT(71, rows) \
    LIST(72, batch_dims) LIST(80, x_steps) LIST(88, w_steps)

/* A fiber is the set of elements that are combined, and `team` threads share it. `dims` counts through the
 * starts of the fibers, and `fiber_dims` through the elements of one. */
#define HS_VK_FIBERS_FIELDS \
    INT(1, fibers) INT(2, fiber_length) INT(3, team) INT(4, is_interleaved) INT(5, function) INT(6, flags) \
    REAL(7, epsilon) LIST(8, dims) LIST(16, strides) LIST(24, fiber_dims) LIST(32, fiber_strides)

/* clang-format on */

#define HS_VK_TILE_DEPTH 16 /* the terms of a product that are in shared memory at once */

/* Functions of one element */
#define HS_VK_IDENTITY 0
#define HS_VK_ABS 1
#define HS_VK_NEG 2
#define HS_VK_SIGN 3
#define HS_VK_FLOOR 4
#define HS_VK_CEIL 5
#define HS_VK_ROUND 6
#define HS_VK_SQRT 7
#define HS_VK_EXP 8
#define HS_VK_EXPM1 9
#define HS_VK_LOG 10
#define HS_VK_LOG1P 11
#define HS_VK_LOG2 12
#define HS_VK_LOG10 13
#define HS_VK_SIN 14
#define HS_VK_COS 15
#define HS_VK_ERF 16
#define HS_VK_SOFTPLUS 17
#define HS_VK_TANH 18
#define HS_VK_SIGMOID 19
#define HS_VK_RELU 20
#define HS_VK_CLIP 21
#define HS_VK_LEAKY_RELU 22
#define HS_VK_ELU 23
#define HS_VK_HARD_SIGMOID 24
#define HS_VK_HARD_SWISH 25
#define HS_VK_SILU 26
#define HS_VK_MISH 27
#define HS_VK_GELU 28
#define HS_VK_GELU_TANH 29
#define HS_VK_TO_BOOL 30
#define HS_VK_TO_REAL 31
#define HS_VK_TO_INT32 32
#define HS_VK_TO_SMALL 33 /* saturates at alpha and beta */

/* Of two or three */
#define HS_VK_ADD 40
#define HS_VK_SUB 41
#define HS_VK_MUL 42
#define HS_VK_DIV 43
#define HS_VK_POW 44
#define HS_VK_MOD 45
#define HS_VK_REM 46
#define HS_VK_MAX 47
#define HS_VK_MIN 48
#define HS_VK_AND 49
#define HS_VK_OR 50
#define HS_VK_XOR 51
#define HS_VK_EQUAL 52
#define HS_VK_LESS 53
#define HS_VK_LESS_OR_EQUAL 54
#define HS_VK_GREATER 55
#define HS_VK_GREATER_OR_EQUAL 56
#define HS_VK_WHERE 57
#define HS_VK_WITHIN 58

/* Of windows and fibers, beside ADD, MUL, MAX and MIN */
#define HS_VK_MEAN 60
#define HS_VK_PADDED_MEAN 61
#define HS_VK_CONVOLVE 62
#define HS_VK_OVERLAP 63
#define HS_VK_SOFTMAX 64
#define HS_VK_LOG_SOFTMAX 65
#define HS_VK_LAYER_NORM 66
#define HS_VK_RMS_NORM 67

/* The flags of fibers */
#define HS_VK_ON_REALS 1
#define HS_VK_ZERO_IF_MASKED 2
#define HS_VK_ZERO_IF_NAN 4
#define HS_VK_HAS_SCALE 8
#define HS_VK_HAS_SHIFT 16
#define HS_VK_GIVES_INDEX 32
#define HS_VK_NAN_WINS 64
#define HS_VK_BACKWARDS 128
#define HS_VK_EXCLUSIVE 256
#define HS_VK_GIVES_ALL 512

/* The modes of padding */
#define HS_VK_FILL 0
#define HS_VK_EDGE 1
#define HS_VK_REFLECT 2
#define HS_VK_WRAP 3

/* What a dispatch can find wrong with its data */
#define HS_VK_OVERFLOW 1
#define HS_VK_BAD_INDEX 2
#define HS_VK_ZERO_DIVISOR 3

#endif
