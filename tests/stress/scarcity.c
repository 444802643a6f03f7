/* scarcity.c - linked into the daemon, it fails the allocations of our own code and of jansson on demand.
 * The demand is in the file that SCARCITY names, which test_allocations.py maps too. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct {
    _Atomic int64_t first, last; /* of the allocations that are to fail; while negative, nothing is freed */
    _Atomic int64_t made;
} * demand;

static bool fails(void)
{
    if (!demand)
        return false;

    const int64_t number = ++demand->made;

    if (number < demand->first || number > demand->last)
        return false;
    errno = ENOMEM;
    return true;
}

#define WRAP(type, name, failure, parameters, arguments)                                                     \
    type __real_##name parameters;                                                                           \
    type __wrap_##name parameters;                                                                           \
    type __wrap_##name parameters                                                                            \
    {                                                                                                        \
        return fails() ? (failure) : __real_##name arguments;                                                \
    }

typedef int entry_filter(const struct dirent *);
typedef int entry_order(const struct dirent **, const struct dirent **);

WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *old, size_t size), (old, size))
WRAP(void *, reallocarray, NULL, (void *old, size_t count, size_t size), (old, count, size))
WRAP(int, posix_memalign, ENOMEM, (void **out, size_t alignment, size_t size), (out, alignment, size))
WRAP(void *, mmap, MAP_FAILED, (void *at, size_t size, int access, int flags, int fd, off_t offset),
     (at, size, access, flags, fd, offset))
WRAP(char *, strdup, NULL, (const char *text), (text))
WRAP(FILE *, open_memstream, NULL, (char **out, size_t *out_size), (out, out_size))
WRAP(FILE *, fopen, NULL, (const char *path, const char *mode), (path, mode))
WRAP(DIR *, opendir, NULL, (const char *path), (path))
WRAP(int, scandir, -1, (const char *path, struct dirent ***out, entry_filter *filter, entry_order *order),
     (path, out, filter, order))

void __real_free(void *block), __wrap_free(void *block);

void __wrap_free(void *block)
{
    if (!demand || demand->first >= 0)
        __real_free(block);
}

__attribute__((constructor)) static void attach(void)
{
    const char *path = getenv("SCARCITY");
    const int fd = path ? open(path, O_RDWR) : -1;

    demand = mmap(NULL, sizeof *demand, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (demand == MAP_FAILED)
        abort();
    close(fd);
}
