#include "daemon/model/length_limit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHORTEST = 4,       /* below this, sizes broadcast or are too few to show a limit */
    MOST_ATTEMPTS = 48, /* each costs part of a compile */
};

typedef struct search {
    const hs_compiler *compiler;
    const atomic_bool *cancel;
    const hs_shape *given;
    hs_shape *shapes;  /* scratch */
    int input, axis;   /* of the dim that is tried */
    int attempts_left; /* below 0 once an answer is in doubt */
} search;

/* Files name their dims loosely, so those that are as long and in the same place count too. */
static bool is_tried_dim(const search *s, int input, int axis)
{
    const hs_served_port *ports = s->compiler->signature->inputs;
    const char *name = ports[input].dim_names[axis], *tried = ports[s->input].dim_names[s->axis];

    return (axis >= ports[input].shape.rank || ports[input].shape.dims[axis] == HS_UNKNOWN) &&
           s->given[input].dims[axis] == s->given[s->input].dims[s->axis] &&
           (axis == s->axis || (name && tried && strcmp(name, tried) == 0));
}

static bool fits(search *s, int64_t size)
{
    hs_error cause;

    if (--s->attempts_left < 0)
        return false;
    for (int i = 0; i < s->compiler->signature->input_count; i++) {
        s->shapes[i] = s->given[i];
        for (int axis = 0; axis < s->given[i].rank; axis++)
            if (is_tried_dim(s, i, axis))
                s->shapes[i].dims[axis] = size;
    }

    const hs_status status = hs_model_infer_outputs(s->compiler->model, s->shapes, s->cancel, NULL, &cause);

    if (status != HS_OK && status != HS_INVALID)
        s->attempts_left = -1;
    return status == HS_OK;
}

/* The last size that fits, going up from a short one; or 0. */
static int64_t find_edge(search *s, int64_t too_long)
{
    const int64_t last = s->compiler->last_limit;
    int64_t low = SHORTEST, high = too_long;

    if (last >= SHORTEST && last < too_long && fits(s, last) && !fits(s, last + 1))
        return last;
    if (!fits(s, low))
        return 0;
    while (low < high / 2 + high % 2 && fits(s, 2 * low))
        low *= 2;
    high = low <= high / 2 ? 2 * low : high;
    /* Most limits are powers of two. */
    for (int64_t next = low + 1; next < high && next > low; next = low + (high - low) / 2)
        *(fits(s, next) ? &low : &high) = next;
    return low;
}

/* A model that takes only multiples, or whose inputs disagree, has edges too, but not with room below. */
static int64_t find_limit(search *s)
{
    const int64_t size = s->given[s->input].dims[s->axis], edge = size > SHORTEST ? find_edge(s, size) : 0;

    return edge > 0 && fits(s, edge - 1) && !fits(s, size) && s->attempts_left >= 0 ? edge : 0;
}

static bool is_first_of_its_dim(const search *s)
{
    for (int i = 0; i <= s->input; i++)
        for (int axis = 0; axis < s->given[i].rank; axis++)
            if (is_tried_dim(s, i, axis))
                return i == s->input && axis == s->axis;
    return false;
}

void hs_blame_length(const char *input, const hs_shape *shape, int axis, int64_t limit, hs_error *err)
{
    hs_error_prefix(err,
                    "input \"%s\" is too long: it has %" PRId64
                    " on axis %d, and the model takes at most %" PRId64
                    ", so truncate it or split it into parts. The cause",
                    input, shape->dims[axis], axis, limit);
}

void hs_explain_length(hs_compiler *compiler, const hs_shape *shapes, const atomic_bool *cancel,
                       hs_error *err)
{
    const hs_served_signature *signature = compiler->signature;
    search s = {.compiler = compiler,
                .cancel = cancel,
                .given = shapes,
                .shapes = calloc((size_t)signature->input_count + 1, sizeof *s.shapes),
                .attempts_left = MOST_ATTEMPTS};

    for (; s.shapes && s.input < signature->input_count && s.attempts_left > 0; s.input++) {
        for (s.axis = 0; s.axis < shapes[s.input].rank; s.axis++) {
            const int64_t limit = is_first_of_its_dim(&s) ? find_limit(&s) : 0;

            if (limit == 0)
                continue;
            compiler->last_limit = limit;
            hs_blame_length(signature->inputs[s.input].name, &shapes[s.input], s.axis, limit, err);
            free(s.shapes);
            return;
        }
    }
    free(s.shapes);
}
