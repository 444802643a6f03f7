#include "engine/runtime/shelf.h"

#include <stdlib.h>
#include <string.h>

#include "engine/ir/origin.h"
#include "engine/runtime/device.h"

static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static hs_shelf *open_shelves;

static bool is_same(const hs_shelf *a, const hs_shelf *b)
{
    return a->is_shared && b->is_shared && memcmp(&a->file, &b->file, sizeof a->file) == 0 &&
           memcmp(a->devices, b->devices, sizeof a->devices) == 0;
}

hs_shelf *hs_shelf_open(const hs_file_identity *file, const hs_model_options *options)
{
    hs_shelf *fresh = malloc(sizeof *fresh), *shelf;

    if (!fresh)
        return NULL;
    *fresh = (hs_shelf){
        .store = {.lock = PTHREAD_MUTEX_INITIALIZER, .longest_compile_ns = options->longest_compile_ns},
        .is_shared = file != NULL};
    if (file)
        fresh->file = *file;
    memcpy(fresh->devices, options->devices, (size_t)options->device_count * sizeof *fresh->devices);

    pthread_mutex_lock(&list_lock);
    for (shelf = open_shelves; shelf && !is_same(shelf, fresh);)
        shelf = shelf->next;
    if (shelf) {
        free(fresh);
    } else {
        fresh->next = open_shelves;
        shelf = open_shelves = fresh;
    }
    shelf->users++;
    pthread_mutex_unlock(&list_lock);
    return shelf;
}

void hs_shelf_close(hs_shelf *shelf)
{
    pthread_mutex_lock(&list_lock);

    const bool is_last = --shelf->users == 0;

    for (hs_shelf **link = &open_shelves; is_last && *link; link = &(*link)->next) {
        if (*link == shelf) {
            *link = shelf->next;
            break;
        }
    }
    pthread_mutex_unlock(&list_lock);
    if (!is_last)
        return;
    for (int i = 0; i < shelf->model_count; i++)
        shelf->devices[i]->delegate->model_close(shelf->models[i]);
    hs_origins_free(&shelf->store);
    pthread_mutex_destroy(&shelf->store.lock);
    free(shelf);
}
