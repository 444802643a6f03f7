#include "daemon/system/notify.h"

#ifdef HS_HAVE_SYSTEMD
#include <systemd/sd-daemon.h>
#endif

void hs_notify(const char *state)
{
#ifdef HS_HAVE_SYSTEMD
    sd_notify(0, state);
#else
    (void)state;
#endif
}
