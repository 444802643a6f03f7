#include "daemon/system/process.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "daemon/system/files.h"

static uint64_t status_field(const hs_buffer *status, const char *label)
{
    const char *found = status->length > 0 ? strstr(status->data, label) : NULL;

    return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static uint64_t count_descriptors(void)
{
    struct stat about;
    uint64_t count = 0;

    /* Since Linux 6.2 the folder's size is the count, which spares listing thousands of connections. */
    if (stat("/proc/self/fd", &about) == 0 && about.st_size > 0)
        return (uint64_t)about.st_size;

    DIR *listing = opendir("/proc/self/fd");

    if (!listing)
        return 0;
    for (const struct dirent *entry; (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    closedir(listing);
    return count - 1;
}

hs_process_use hs_process_measure(void)
{
    struct timespec cpu = {0};
    struct rlimit descriptors = {0};
    hs_buffer status = {0};
    hs_error no_matter;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    getrlimit(RLIMIT_NOFILE, &descriptors);
    hs_read_whole_file("/proc/self/status", 1 << 20, &status, &no_matter);

    const hs_process_use use = {
        .cpu_seconds = (double)cpu.tv_sec + (double)cpu.tv_nsec / 1e9,
        .resident_bytes = status_field(&status, "\nVmRSS:") << 10,
        .virtual_bytes = status_field(&status, "\nVmSize:") << 10,
        .threads = status_field(&status, "\nThreads:"),
        .open_descriptors = count_descriptors(),
        .most_descriptors = descriptors.rlim_cur,
    };

    hs_buffer_free(&status);
    return use;
}

void hs_process_trim(void)
{
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
