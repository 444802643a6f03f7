/* program.h - the files of an ExecuTorch program, and where their data lies.
 *
 * A .pte and a .ptd are laid out alike: a flatbuffer, which is read into memory, and then segments, which are
 * read only as they are needed. */
#ifndef HS_IMPORT_PTE_PROGRAM_H
#define HS_IMPORT_PTE_PROGRAM_H

#include "engine/import/pte/extent.h"

typedef struct hs_pte_container {
    hs_pte_extent whole, segment_bytes;
    hs_fb_buffer buffer;
    hs_fb root;
    hs_fb_vector segments, named_data;
} hs_pte_container;

typedef struct hs_pte_program {
    const hs_file *file;
    hs_zone zone; /* freed when the import ends */
    hs_pte_container own;

    /* The .ptd files beside it, which are opened the first time that a key is not found in the program. */
    struct hs_pte_data_file *data_files;
    int data_file_count;
    bool has_looked_beside;
} hs_pte_program;

/* It borrows the file. Close it even after a failure. */
hs_status hs_pte_program_open(const hs_file *file, hs_pte_program *out, hs_error *err);
void hs_pte_program_close(hs_pte_program *program);

/* Finds a constant's data. The file stores no length, so the extent runs to the end of the segment. */
hs_status hs_pte_find_constant(const hs_pte_program *program, size_t index, hs_pte_extent *out,
                               hs_error *err);
/* Finds a buffer's initial value. The file stores no length, so the extent runs to the end of the segment. */
hs_status hs_pte_find_initial_state(const hs_pte_program *program, uint64_t segment, size_t index,
                                    hs_pte_extent *out, hs_error *err);
hs_status hs_pte_find_blob(const hs_pte_program *program, hs_fb delegate, hs_pte_extent *out, hs_error *err);
/* `out_layout` is absent unless a .ptd describes the data as a tensor. */
hs_status hs_pte_find_named(hs_pte_program *program, hs_fb_text key, hs_pte_extent *out, hs_fb *out_layout,
                            hs_error *err);

#endif
