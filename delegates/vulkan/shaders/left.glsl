// left.glsl - finds quads in a product's left matrix.
//
// With WINDOWED, that has a row for each output pixel and a term for each tap and input channel. It is never
// written out, but gathered as it is needed.

#ifdef WINDOWED
#include "window.glsl"

struct Row {
    int place;
    ivec3 origin;
};

struct Term {
    int index, channel;
    ivec3 tap;
};

Row row_at(int start, int pixel)
{
    int image = pixel;
    const ivec3 origin = peel_spatial(image, SPATIAL(out_sizes)) * SPATIAL(strides) - SPATIAL(before);

    return Row(start + place_of(image, origin), origin);
}

Term term_at(int index)
{
    int rest = index;
    const int channel = peel(rest, depth);

    return Term(index, channel, peel_spatial(rest, SPATIAL(taps)));
}

void advance(inout Term term, int count)
{
    term.index += count;
    for (term.channel += count; term.channel >= depth; term.channel -= depth)
        term.tap = next_tap(term.tap);
}

// Gives false for a quad of zeros.
bool find_left(Row row, Term term, out int quad)
{
    const ivec3 reach = term.tap * SPATIAL(dilations);

    quad = row.place + (place_of(0, reach) + term.channel) >> 2;
    return is_inside(row.origin + reach);
}

#else

struct Row {
    int quad;
};

struct Term {
    int index;
};

Row row_at(int start, int pixel)
{
    return Row(start + pixel * x_pitch >> 2);
}

Term term_at(int index)
{
    return Term(index);
}

void advance(inout Term term, int count)
{
    term.index += count;
}

bool find_left(Row row, Term term, out int quad)
{
    quad = row.quad + (term.index >> 2);
    return true;
}

#endif
