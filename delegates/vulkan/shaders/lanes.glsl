// lanes.glsl - reads and writes `lanes` floats at a time. A lone float is the first of its quad.

#define LANES_INPUT(at, name) \
    INPUT(at, float, name##_words) \
    INPUT(at, vec4, name##_quads) \
    vec4 name##_at(int place) { return lanes == 4 ? name##_quads[place >> 2] : vec4(name##_words[place]); }

OUTPUT(float, results)
OUTPUT(vec4, result_quads)

void write(int place, vec4 y)
{
    if (lanes == 4)
        result_quads[place >> 2] = y;
    else
        results[place] = y.x;
}
