/* library.h - covers the differences between libmicrohttpd 0.9 and 1.0. Both have the same soname, so the
 * library at run time may differ from the header at compile time. Any thread may call it. */
#ifndef HS_DAEMON_LIBRARY_H
#define HS_DAEMON_LIBRARY_H

#include <microhttpd.h>
#include <stdbool.h>

#if MHD_VERSION < 0x01000000
#define MHD_USE_NO_THREAD_SAFETY (1U << 19)
#endif

static inline bool hs_mhd_is_before_1_0(void)
{
    return MHD_get_version()[0] == '0';
}

#endif
