/* classes.h - a classifier's labels, as transformers has them for texts and photos alike.
 *
 * Threads: any thread. */
#ifndef HS_DAEMON_CLASSES_H
#define HS_DAEMON_CLASSES_H

#include "api/json/json.h"
#include "api/task.h"

enum {
    HS_MAX_LABELS = 1 << 17,
};

/* Each of these gives a new list of strings, which needs json_decref even if it fails. */

/* From an object whose keys are the classes' numbers, or from a list. */
hs_status hs_list_class_names(const json_t *names, json_t **out, hs_error *err);
/* LABEL_0, LABEL_1 and so on. */
hs_status hs_number_classes(size_t count, json_t **out, hs_error *err);
/* From config.json, which may be NULL. */
hs_status hs_read_class_names(const json_t *config, json_t **out, hs_error *err);

/* Gives the list's strings, which it still owns, in an array that the caller frees. */
hs_status hs_tabulate_labels(const json_t *list, const char ***out, hs_error *err);

hs_status hs_read_score_function(const json_t *config, size_t class_count, hs_score_function *out,
                                 hs_error *err);

#endif
