#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/system/files.h"
#include "daemon/system/resources.h"
#include "tests/unit/daemon/parts.h"

enum {
    CPUS = 16,
    MEMORY = 1 << 30,
};

/* Made-up control groups, on a machine of CPUS and MEMORY. */
static const struct {
    struct {
        const char *path, *text;
    } files[4];
    hs_resources expected;
} groups[] = {
    {{{"self", "0::/\n"}, {"cpu.max", "max 100000\n"}, {"memory.max", "max\n"}},
     {.cpus = CPUS, .memory_bytes = MEMORY}},
    {{{"self", "0::/\n"}, {"cpu.max", "250000 100000\n"}, {"memory.max", "4096\n"}},
     {.cpus = 2, .memory_bytes = 4096}},
    {{{"self", "0::/a/b\n"}, {"a/cpu.max", "300 100\n"}, {"a/b/cpu.max", "800 100\n"}},
     {.cpus = 3, .memory_bytes = MEMORY}},
    {{{"self", "0::/a\n"}, {"a/memory.max", "8192\n"}, {"a/memory.high", "4096\n"}},
     {.cpus = CPUS, .memory_bytes = 4096}},
    {{{"self", "0::/a\n"}, {"a/cpu.max", "10 100\n"}}, {.cpus = 1, .memory_bytes = MEMORY}},
    {{{"self", "3:memory:/outside\n2:cpu,cpuacct:/a\n"},
      {"cpu,cpuacct/a/cpu.cfs_quota_us", "400\n"},
      {"cpu,cpuacct/a/cpu.cfs_period_us", "100\n"},
      {"memory/memory.limit_in_bytes", "8192\n"}},
     {.cpus = 4, .memory_bytes = 8192}},
    {{{"self", "2:cpu:/\n"}, {"cpu/cpu.cfs_quota_us", "-1\n"}, {"cpu/cpu.cfs_period_us", "100\n"}},
     {.cpus = CPUS, .memory_bytes = MEMORY}},
};

static void write_file(hs_path path, const char *text)
{
    for (const char *slash = strchr(path.text, '/'); slash; slash = strchr(slash + 1, '/'))
        mkdir(hs_path_of("%.*s", (int)(slash - path.text), path.text).text, 0700);

    FILE *file = fopen(path.text, "w");

    ck_assert_ptr_nonnull(file);
    fputs(text, file);
    fclose(file);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

START_TEST(control_groups_lower_the_limits)
{
    char root[] = "cgroup-test-XXXXXX";
    hs_resources resources = {.cpus = CPUS, .memory_bytes = MEMORY};

    ck_assert_ptr_nonnull(mkdtemp(root));
    for (size_t i = 0; i < HS_COUNT_OF(groups[_i].files) && groups[_i].files[i].path; i++)
        write_file(hs_path_of("%s/%s", root, groups[_i].files[i].path), groups[_i].files[i].text);
    hs_resources_limit(&resources, hs_path_of("%s/self", root).text, root);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    ck_assert_uint_eq(resources.cpus, groups[_i].expected.cpus);
    ck_assert_uint_eq(resources.memory_bytes, groups[_i].expected.memory_bytes);
}
END_TEST

Suite *hs_resources_suite(void)
{
    Suite *suite = suite_create("resources");
    TCase *cases = tcase_create("resources");

    tcase_add_loop_test(cases, control_groups_lower_the_limits, 0, HS_COUNT_OF(groups));
    suite_add_tcase(suite, cases);
    return suite;
}
