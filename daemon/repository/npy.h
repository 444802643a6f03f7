/* npy.h - NumPy's .npy files: every version, either byte order, C or Fortran order.
 *
 * NumPy has no BF16 of its own. ml_dtypes saves it as two raw bytes ("V2"), and this module does the same.
 *
 * Threads: any thread. */
#ifndef HS_DAEMON_NPY_H
#define HS_DAEMON_NPY_H

#include "api/base/tensor_list.h"

/* Reads a file into one tensor of the list. The file must have the input's type, and its strings join the
 * signature's. Messages do not repeat `path`. */
hs_status hs_npy_read_input(const char *path, const hs_served_signature *signature, hs_tensor_list *list,
                            int index, hs_error *err);
/* `strings` numbers the elements of a tensor of strings, and is NULL for any other. */
hs_status hs_npy_parse(const char *bytes, size_t length, hs_strings *strings, hs_tensor_list *list, int index,
                       hs_error *err);
hs_status hs_npy_write(const char *path, const hs_tensor *tensor, const hs_strings *strings, hs_error *err);

#endif
