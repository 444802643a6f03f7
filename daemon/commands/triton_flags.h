/* triton_flags.h - what to do instead of each of tritonserver's flags that `serve` does not take. */
#ifndef HS_DAEMON_TRITON_FLAGS_H
#define HS_DAEMON_TRITON_FLAGS_H

/* Returns NULL unless the argument, which may end in =VALUE, is such a flag. */
const char *hs_instead_of_triton_flag(const char *argument);

#endif
