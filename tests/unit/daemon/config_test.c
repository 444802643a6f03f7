#include "daemon/config/config.h"
#include "tests/unit/daemon/parts.h"

/* 0 is a count that the user left open. */
static const struct {
    size_t cpus, given_workers, given_threads, workers, threads;
} teams[] = {
    {1, 0, 0, 1, 1}, {2, 0, 0, 1, 2}, {8, 0, 0, 1, 8}, {12, 0, 0, 2, 6}, {64, 0, 0, 8, 8},
    {8, 4, 0, 4, 2}, {2, 4, 0, 4, 1}, {8, 0, 1, 8, 1}, {2, 0, 4, 1, 4},  {2, 3, 5, 3, 5},
};

static const struct {
    const char *text, *host; /* NULL if it is refused */
} addresses[] = {
    {"0.0.0.0:0", "0.0.0.0"}, {"localhost:65535", "localhost"},
    {"[::1]:80", "::1"},      {"unix:a:1", ""},
    {"8000", NULL},           {":8000", NULL},
    {"::1:80", NULL},         {"[]:80", NULL},
    {"host:", NULL},          {"host:65536", NULL},
    {"http://host:80", NULL}, {"unix:", NULL},
};

START_TEST(workers_and_threads_share_the_cpus)
{
    hs_config config;

    hs_config_init(&config);
    config.workers = teams[_i].given_workers;
    config.threads = teams[_i].given_threads;
    hs_config_complete(&config, (hs_resources){.cpus = teams[_i].cpus, .memory_bytes = 1 << 30});
    ck_assert_uint_eq(config.workers, teams[_i].workers);
    ck_assert_uint_eq(config.threads, teams[_i].threads);
    ck_assert(config.splits_teams == (!teams[_i].given_workers && !teams[_i].given_threads));
    ck_assert_uint_ge(config.max_bytes_in_flight, config.max_body_bytes);
    hs_config_free(&config);
}
END_TEST

START_TEST(addresses_are_split)
{
    hs_address address;
    hs_error err;
    bool parsed = hs_address_parse(addresses[_i].text, &address, &err) == HS_OK;

    ck_assert_pstr_eq(parsed ? address.host : NULL, addresses[_i].host);
}
END_TEST

START_TEST(the_default_address_is_loopback)
{
    hs_config config;

    hs_config_init(&config);
    ck_assert_str_eq(config.listen.at[0].host, "127.0.0.1");
    ck_assert_str_eq(config.listen.at[0].port, "8000");
}
END_TEST

Suite *hs_config_suite(void)
{
    Suite *suite = suite_create("config");
    TCase *cases = tcase_create("config");

    tcase_add_loop_test(cases, workers_and_threads_share_the_cpus, 0, HS_COUNT_OF(teams));
    tcase_add_loop_test(cases, addresses_are_split, 0, HS_COUNT_OF(addresses));
    tcase_add_test(cases, the_default_address_is_loopback);
    suite_add_tcase(suite, cases);
    return suite;
}
