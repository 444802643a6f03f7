#include "api/base/names.h"

#include <ctype.h>
#include <string.h>

enum {
    MAX_COMPARED = 64, /* bounds the work that a long name can cause */
    MAX_LISTED = 24,
};

static const char *name_at(hs_names names, size_t index)
{
    return *(const char *const *)((const char *)names.rows + index * names.row_size);
}

/* Levenshtein's, without regard to case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, MAX_COMPARED), b_length = strnlen(b, MAX_COMPARED);
    size_t row[MAX_COMPARED + 1];

    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 0; i < a_length; i++) {
        size_t diagonal = row[0]++;

        for (size_t j = 0; j < b_length; j++) {
            size_t replaced = diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
            size_t added_or_dropped = HS_MIN(row[j], row[j + 1]) + 1;

            diagonal = row[j + 1];
            row[j + 1] = HS_MIN(replaced, added_or_dropped);
        }
    }
    return row[b_length];
}

static const char *nearest(hs_names names, const char *wanted)
{
    size_t best = 0, best_distance = SIZE_MAX;

    for (size_t i = 0; i < names.count; i++) {
        size_t distance = edit_distance(wanted, name_at(names, i));

        if (distance < best_distance) {
            best = i;
            best_distance = distance;
        }
    }
    return name_at(names, best);
}

static void describe_miss(hs_names names, const char *wanted, hs_error *err)
{
    hs_error_set(err, HS_INVALID, "unknown %s \"%.200s\"; ", names.kind, wanted);
    if (names.count == 0) {
        hs_error_append(err, "there are none");
        return;
    }
    hs_error_append(err, "did you mean \"%s\"?", nearest(names, wanted));
    if (names.count == 1 || names.count > MAX_LISTED)
        return;
    hs_error_append(err, " The %ss are ", names.kind);
    for (size_t i = 0; i < names.count; i++)
        hs_error_append(err, "%s%s", i ? ", " : "", name_at(names, i));
}

bool hs_names_have(hs_names names, const char *wanted, int *out_index)
{
    for (size_t i = 0; i < names.count; i++) {
        if (strcmp(name_at(names, i), wanted) == 0) {
            *out_index = (int)i;
            return true;
        }
    }
    return false;
}

hs_status hs_names_find(hs_names names, const char *wanted, int *out_index, hs_error *err)
{
    if (hs_names_have(names, wanted, out_index))
        return HS_OK;
    if (names.inputs_of && hs_names_have(HS_NAMES("", names.inputs_of->file->initializer_names,
                                                  names.inputs_of->file->initializer_count),
                                         wanted, &(int){0}))
        return hs_fail(
            err, HS_INVALID,
            "\"%.200s\" is an initializer, so it is a constant of the model though the graph lists it as an "
            "input; leave it out, or remove the initializer from the file to make it an input",
            wanted);
    describe_miss(names, wanted, err);
    return HS_INVALID;
}
