// common.glsl - what every shader starts with.
//
// Every element is a 32-bit word. Bindings 0 to 3 are the inputs, 4 is the output, and 5 the fault record.

#include "parameters.h"

#define INT(id, name) layout(constant_id = id) const int name = 1;
#define REAL(id, name) layout(constant_id = id) const float name = 0;
// GLSL has no constant array of specialisation constants, but drivers fold one that is never written.
#define LIST(id, name) \
    INT(id, name##0) INT(id + 1, name##1) INT(id + 2, name##2) INT(id + 3, name##3) \
    INT(id + 4, name##4) INT(id + 5, name##5) INT(id + 6, name##6) INT(id + 7, name##7) \
    int name[8] = int[](name##0, name##1, name##2, name##3, name##4, name##5, name##6, name##7);

#define INPUT(at, type, name) layout(binding = at) readonly buffer name##_block { type name[]; };
#define OUTPUT(type, name) layout(binding = 4) writeonly buffer name##_block { type name[]; };

// Loops that are written out. Not every driver unrolls them, which keeps arrays out of memory.
#define FOUR_FROM(first, i, body) \
    { const int i = first; body } { const int i = first + 1; body } \
    { const int i = first + 2; body } { const int i = first + 3; body }
#define FOUR(i, body) FOUR_FROM(0, i, body)
#define EIGHT(i, body) FOUR_FROM(0, i, body) FOUR_FROM(4, i, body)

layout(local_size_x_id = 0) in;

// Workgroups are laid out in rows, since one axis may hold only 65,535 of them.
int workgroup()
{
    return int(gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x);
}

int thread()
{
    return workgroup() * int(gl_WorkGroupSize.x) + int(gl_LocalInvocationID.x);
}

// For operands that are not negative: unsigned division by a constant is the cheaper.
int quotient(int value, int divisor)
{
    return int(uint(value) / uint(divisor));
}

int remainder(int value, int divisor)
{
    return int(uint(value) % uint(divisor));
}

// The sum of coordinate * stride for the index-th element. The axes past the rank have size 1.
int locate(int index, int dims[8], int strides[8])
{
    int place = 0;

    EIGHT(back, {
        place += (back < 7 ? remainder(index, dims[7 - back]) : index) * strides[7 - back];
        index = quotient(index, dims[7 - back]);
    })
    return place;
}

// A driver may assume that no float is NaN or infinite, so these look at the bits.

#define INFINITY uintBitsToFloat(0x7f800000u)
#define NAN uintBitsToFloat(0x7fc00000u)

uint magnitude_bits(float x)
{
    return floatBitsToUint(x) & 0x7fffffffu;
}

bool is_nan(float x)
{
    return magnitude_bits(x) > 0x7f800000u;
}

bool is_infinite(float x)
{
    return magnitude_bits(x) == 0x7f800000u;
}

bool has_sign(float x)
{
    return floatBitsToInt(x) < 0;
}

float with_sign_of(float x, float model)
{
    return uintBitsToFloat(magnitude_bits(x) | floatBitsToUint(model) & 0x80000000u);
}

// An integer that compares as x does, for an x that is not NaN.
int ordinal(float x)
{
    return has_sign(x) ? -int(magnitude_bits(x)) : int(magnitude_bits(x));
}
