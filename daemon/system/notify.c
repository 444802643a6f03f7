#include "daemon/system/notify.h"

#ifdef HS_HAVE_SYSTEMD

#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>

bool hs_notify_is_heard(void)
{
    return getenv("NOTIFY_SOCKET") != NULL;
}

void hs_notify(const char *format, ...)
{
    char text[1024];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    sd_notify(0, text);
}

uint64_t hs_notify_watchdog_ns(void)
{
    uint64_t us;

    return sd_watchdog_enabled(0, &us) > 0 ? HS_MIN(us, UINT64_MAX / 2000) * 1000 : 0;
}

#else

bool hs_notify_is_heard(void)
{
    return false;
}

void hs_notify(const char *format, ...)
{
    (void)format;
}

uint64_t hs_notify_watchdog_ns(void)
{
    return 0;
}

#endif
