/* values.h - reads the values in "inputs" or "instances": whole tensors, rows of them, and the cells of
 * records. decode.c finds which input each belongs to. */
#ifndef HS_API_V1_VALUES_H
#define HS_API_V1_VALUES_H

#include "api/json/cursor.h"
#include "api/request.h"

typedef struct hs_v1_reader {
    hs_cursor cursor;
    const hs_served_signature *signature;
    hs_request *request;
    hs_error *err;

    const hs_tree *root; /* what "inputs", or an instance, stands for; or NULL */
    int lone;            /* the only input that must be given, or -1 */
    size_t row, rows;    /* `rows` is 0 for "inputs" */
    bool *given;         /* in this row: for each input, and then for each of the lone input's columns */
    size_t cells;        /* how many of those columns are given */
    size_t bytes_left;   /* each element takes one, so a short body cannot make us allocate much */
    hs_buffer key;
} hs_v1_reader;

/* Reads an input's value, or its part for this row. */
hs_status hs_v1_read_port(hs_v1_reader *r, int index);
/* Reads one of the lone input's named columns. */
hs_status hs_v1_read_cell(hs_v1_reader *r, size_t column);
/* Fails if this row has left out an input or a column. */
hs_status hs_v1_check_row(const hs_v1_reader *r);

#endif
