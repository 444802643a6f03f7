/* files.h - the files of page/, which make writes into files.c. */
#ifndef HS_DAEMON_FILES_OF_PAGE_H
#define HS_DAEMON_FILES_OF_PAGE_H

typedef struct hs_page_file {
    const char *name;
    const unsigned char *text; /* terminated */
} hs_page_file;

/* A NULL name ends them. */
extern const hs_page_file hs_page_files[];

#endif
