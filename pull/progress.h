/* progress.h - tells of each download on standard error: in one line that is redrawn on a terminal, and
 * otherwise in plain lines, at a file's start and every few seconds. Names must be printable. */
#ifndef HS_PULL_PROGRESS_H
#define HS_PULL_PROGRESS_H

#include <stdint.h>

/* "90.9 MB" */
typedef struct hs_size_text {
    char text[24];
} hs_size_text;

hs_size_text hs_size_text_of(uint64_t bytes);

void hs_progress_begin(const char *name, uint64_t done, uint64_t size);
void hs_progress_update(uint64_t done);
/* Clears the line that is being redrawn, so that another can be written. */
void hs_progress_make_room(void);

#endif
