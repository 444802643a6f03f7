#include "daemon/system/resources.h"

#include <sched.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "api/base/text.h"
#include "daemon/system/files.h"

enum {
    MAX_FILE_BYTES = 1 << 16,
};

/* The file's nth number, or 0 if there is none: "no limit" is spelled "max" or -1. */
static int64_t read_number(const char *folder, const char *file, int nth)
{
    hs_buffer text = {0};
    hs_error ignored;
    int64_t number = 0;

    if (hs_read_whole_file(hs_path_of("%s/%s", folder, file).text, MAX_FILE_BYTES, &text, &ignored) ==
        HS_OK) {
        const char *cursor = text.data;

        for (int i = 0; i <= nth && hs_scan_decimal(&cursor, &number); i++)
            cursor += strspn(cursor, " ");
    }
    hs_buffer_free(&text);
    return number;
}

/* Rounds down: a thread that the quota stops in mid-step holds up its whole team. */
static void limit_cpus(hs_resources *resources, int64_t quota, int64_t period)
{
    if (quota > 0 && period > 0)
        resources->cpus = HS_MIN(resources->cpus, (size_t)HS_MAX(quota / period, 1));
}

static void limit_memory(hs_resources *resources, int64_t bytes)
{
    if (bytes > 0)
        resources->memory_bytes = HS_MIN(resources->memory_bytes, (size_t)bytes);
}

static void limit_by_folder(hs_resources *resources, const char *folder)
{
    limit_cpus(resources, read_number(folder, "cpu.max", 0), read_number(folder, "cpu.max", 1));
    limit_cpus(resources, read_number(folder, "cpu.cfs_quota_us", 0),
               read_number(folder, "cpu.cfs_period_us", 0));
    limit_memory(resources, read_number(folder, "memory.max", 0));
    /* Past this the kernel throttles the process, which is as bad as being killed. */
    limit_memory(resources, read_number(folder, "memory.high", 0));
    limit_memory(resources, read_number(folder, "memory.limit_in_bytes", 0));
}

/* A line is ID:CONTROLLERS:GROUP. Version 1 mounts each set of controllers apart; version 2 names none. */
static void limit_by_line(hs_resources *resources, char *line, const char *mount)
{
    strsep(&line, ":");

    const char *controllers = strsep(&line, ":");

    for (char *end = line ? strchr(line, '\0') : NULL; end; end = strrchr(line, '/')) {
        *end = '\0';
        limit_by_folder(resources, hs_path_of("%s/%s%s", mount, controllers, line).text);
    }
}

void hs_resources_limit(hs_resources *resources, const char *membership, const char *mount)
{
    hs_buffer text = {0};
    hs_error ignored;

    if (hs_read_whole_file(membership, MAX_FILE_BYTES, &text, &ignored) == HS_OK)
        for (char *rest = text.data; rest;)
            limit_by_line(resources, strsep(&rest, "\n"), mount);
    hs_buffer_free(&text);
}

hs_resources hs_resources_available(void)
{
    cpu_set_t allowed;
    long cpus = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                    : sysconf(_SC_NPROCESSORS_ONLN);
    hs_resources resources = {
        .cpus = (size_t)HS_MAX(cpus, 1),
        .memory_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE),
    };

    hs_resources_limit(&resources, "/proc/self/cgroup", "/sys/fs/cgroup");
    return resources;
}

size_t hs_raise_descriptor_limit(void)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0)
        return limit.rlim_max;
    return limit.rlim_cur;
}
