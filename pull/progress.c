#include "pull/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hotshape/base.h"

enum {
    REDRAW_MS = 100,
    PLAIN_LINE_MS = 5000,
};

static struct {
    uint64_t size, first_done, began_ns, shown_ns;
    bool is_terminal, is_drawn;
} progress;

hs_size_text hs_size_text_of(uint64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    double amount = (double)bytes;
    size_t unit = 0;
    hs_size_text out;

    for (; amount >= 999.95 && unit + 1 < HS_COUNT_OF(units); unit++)
        amount /= 1000;
    snprintf(out.text, sizeof out.text, "%.*f %s", unit > 0, amount, units[unit]);
    return out;
}

void hs_progress_begin(const char *name, uint64_t done, uint64_t size)
{
    const char *terminal = getenv("TERM");

    progress.size = size;
    progress.first_done = done;
    progress.began_ns = progress.shown_ns = hs_now_ns();
    progress.is_terminal = isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
    fprintf(stderr, "Fetching %s, %s%s%s\n", name, hs_size_text_of(size).text, done ? ", resuming from " : "",
            done ? hs_size_text_of(done).text : "");
}

void hs_progress_update(uint64_t done)
{
    const uint64_t now = hs_now_ns();

    if ((now - progress.shown_ns) / 1000000 < (progress.is_terminal ? REDRAW_MS : PLAIN_LINE_MS))
        return;
    progress.first_done = HS_MIN(progress.first_done, done);

    const double rate = (double)(done - progress.first_done) * 1e9 / (double)(now - progress.began_ns);

    hs_progress_make_room();
    fprintf(stderr, "  %3d%%  %s of %s, %s/s%s", (int)(100 * done / HS_MAX(progress.size, 1)),
            hs_size_text_of(done).text, hs_size_text_of(progress.size).text,
            hs_size_text_of((uint64_t)rate).text, progress.is_terminal ? "" : "\n");
    progress.shown_ns = now;
    progress.is_drawn = progress.is_terminal;
}

void hs_progress_make_room(void)
{
    if (progress.is_drawn)
        fputs("\r\033[K", stderr);
    progress.is_drawn = false;
}
