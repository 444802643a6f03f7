/* parameters.h - what the shaders are told, and the codes for it. Both C and GLSL read it.
 *
 * Constants specialise a pipeline. They take few values, so a new shape needs no new pipeline. Sizes are push
 * constants, of which Vulkan guarantees 32 words. The first word is always the number of the first workgroup.
 * A LIST over the axes of a walk starts with the innermost. */
#ifndef HS_VULKAN_PARAMETERS_H
#define HS_VULKAN_PARAMETERS_H

/* clang-format off */

/* Constant 0 is the width of a workgroup. `lanes` is 4 where elements come as aligned quads, and otherwise 1.
 * In a product or in attention, threads stand in rows of `across`, each computes `rows` by `quads` quads, and
 * they take `stride` terms or keys at a time. A stencil's `side` is 3 for a window of 3 by 3, and otherwise
 * 0. */
#define HS_VK_CONSTANTS \
    CONSTANT(1, function) CONSTANT(2, activation) CONSTANT(3, lanes) CONSTANT(4, format) CONSTANT(5, side) \
    CONSTANT(6, across) CONSTANT(7, rows) CONSTANT(8, quads) CONSTANT(9, stride) \
    CONSTANT(10, key_quads) CONSTANT(11, value_quads)

/* Up to four inputs, with four strides each. Bit i of `quad_inputs` says that input i is read as quads. */
#define HS_VK_MAP_SIZES \
    INT(count) INT(quad_inputs) REAL(alpha) REAL(beta) LIST(dims, 4) LIST(offsets, 4) LIST(strides, 16)

/* Past `kept` along the two innermost axes, zeros are written. */
#define HS_VK_COPY_SIZES \
    INT(count) INT(from_offset) INT(to_offset) INT(is_quads) LIST(kept, 2) \
    LIST(dims, 8) LIST(from_strides, 8) LIST(to_strides, 8)

/* Along each axis, `before` new elements are followed by `kept` of the input's. */
#define HS_VK_PAD_AXES 6
#define HS_VK_PAD_SIZES \
    INT(count) INT(mode) INT(has_filler) INT(offset) LIST(dims, HS_VK_PAD_AXES) \
    LIST(strides, HS_VK_PAD_AXES) LIST(before, HS_VK_PAD_AXES) LIST(kept, HS_VK_PAD_AXES)

/* Each output element has one offset in the data and one in the indices. It reads `depth` indices there,
 * which select among slices of `slice` elements, along axes that have these `sizes`. */
#define HS_VK_GATHER_SIZES \
    INT(count) INT(depth) INT(slice) LIST(dims, 4) LIST(data_strides, 4) LIST(index_strides, 4) LIST(sizes, 8)

/* The table is held as a product's right matrix, so each of its rows is a filter. */
#define HS_VK_TABLE_SIZES INT(count) INT(filters) INT(terms) INT(w_pitch) INT(group) INT(flags)

#define HS_VK_BLEND_SIZES INT(count) INT(slices_in) INT(slices_out) INT(inner) INT(taps)

/* A window over three spatial axes, outermost first. A group has `depth` input channels. */
#define HS_VK_WINDOW_SIZES \
    INT(depth) LIST(in_sizes, 3) LIST(out_sizes, 3) LIST(taps, 3) LIST(strides, 3) LIST(dilations, 3) \
    LIST(before, 3)

/* They are followed by a window. A group has `filters` output channels. */
#define HS_VK_STENCIL_SIZES \
    INT(count) INT(x_pitch) INT(w_pitch) INT(y_pitch) INT(filters) INT(flags) REAL(alpha) REAL(beta) \
    LIST(after, 3)

/* Products of `pixels` by `terms` and `terms` by `filters`, with `splits` workgroups to a tile. A pitch leads
 * from one row to the next, and a step from one matrix to the next. A window or a batch follows. */
#define HS_VK_PRODUCT_SIZES \
    INT(pixels) INT(filters) INT(terms) INT(splits) INT(x_pitch) INT(w_pitch) INT(y_pitch) INT(w_step) \
    INT(group) INT(flags) REAL(alpha) REAL(beta)
#define HS_VK_BATCH_SIZES INT(y_step) INT(bias_step) LIST(batch_dims, 4) LIST(x_steps, 4) LIST(w_steps, 4)

/* `steps` has three strides each for the queries, keys, values, bias and results, and `pitches` has one. */
#define HS_VK_ATTENTION_SIZES \
    INT(queries) INT(keys) INT(flags) INT(bias_stride) REAL(scale) REAL(q_scale) REAL(k_scale) \
    LIST(batch_dims, 3) LIST(steps, 15) LIST(pitches, 5)

/* A fiber is the set of elements that are combined, and `team` threads share it. `dims` counts through the
 * starts of the fibers, and `fiber_dims` through the elements of one, `lanes` at a time. */
#define HS_VK_FIBERS_SIZES \
    INT(fibers) INT(fiber_length) INT(team) INT(flags) REAL(epsilon) \
    LIST(dims, 4) LIST(strides, 4) LIST(fiber_dims, 4) LIST(fiber_strides, 4)

/* clang-format on */

/* A map of reals applies up to four functions in turn, each with its own bits of `function`. */
#define HS_VK_CHAIN_LENGTH 4
#define HS_VK_LINK_BITS 6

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
#define HS_VK_SUB_FROM 59 /* in a chain: the operand, less the result so far */

/* Of windows and fibers, beside ADD, MUL, MAX and MIN */
#define HS_VK_MEAN 60
#define HS_VK_PADDED_MEAN 61
#define HS_VK_CONVOLVE 62
#define HS_VK_OVERLAP 63
#define HS_VK_SOFTMAX 64
#define HS_VK_LOG_SOFTMAX 65
#define HS_VK_LAYER_NORM 66
#define HS_VK_RMS_NORM 67

/* Flags */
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
#define HS_VK_INTERLEAVED 1024
#define HS_VK_HAS_BIAS 2048
#define HS_VK_HAS_RESIDUAL 4096
#define HS_VK_HAS_ZEROS 8192
#define HS_VK_ROUNDS_TO_FP16 16384
#define HS_VK_ROUNDS_TO_BF16 32768
#define HS_VK_IS_SIGNED 65536

/* The formats of weights, which encoding.h describes */
#define HS_VK_FP32 0
#define HS_VK_FP16 1
#define HS_VK_BF16 2
#define HS_VK_BYTES 3
#define HS_VK_NIBBLES 4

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
