/* files.h - the files of page/, which the build embeds in files.c. */
#ifndef HS_DAEMON_FILES_OF_PAGE_H
#define HS_DAEMON_FILES_OF_PAGE_H

typedef struct hs_page_file {
    const char *name;
    const unsigned char *text; /* ends with a NUL */
} hs_page_file;

/* The array ends with a NULL name. */
extern const hs_page_file hs_page_files[];

#endif
