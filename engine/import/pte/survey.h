/* survey.h - finds all that a method needs and that is not supported, so that one message can name it. */
#ifndef HS_IMPORT_PTE_SURVEY_H
#define HS_IMPORT_PTE_SURVEY_H

#include "engine/import/pte/call.h"
#include "engine/import/pte/program.h"

enum {
    HS_PTE_MOST_NOTED = 128 /* more than a message can hold */
};

typedef struct hs_pte_survey {
    hs_pte_program *program;
    const hs_pte_backend *backend; /* whose blob is being read; NULL for the program's own ops */
    hs_zone zone;                  /* for the back end's use; freed after each blob */

    hs_error ops; /* the list so far */
    uint64_t noted[HS_PTE_MOST_NOTED];
    int noted_count;
} hs_pte_survey;

/* Adds the name of an op that is not supported, unless it is listed already. */
void hs_pte_survey_note(hs_pte_survey *s, const char *format, ...) HS_PRINTF(2, 3);
/* Fails if any op was noted, and names them all. */
hs_status hs_pte_survey_verdict(const hs_pte_survey *s, hs_error *err);

/* Fails, naming every back end and op of the method that is not supported, those inside blobs too. */
hs_status hs_pte_refuse_unsupported(hs_pte_program *program, hs_fb plan, hs_error *err);

#endif
