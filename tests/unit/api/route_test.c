#include "api/route.h"
#include "tests/unit/api/wire.h"

static const struct {
    const char *method, *path;
    hs_action action;
    const char *model, *version;
} found[] = {
    {"GET", "/v2/", HS_SERVER_METADATA, "", ""},
    {"GET", "/v2/models/", HS_MODEL_LIST, "", ""},
    {"HEAD", "/v2/health/live", HS_SERVER_LIVE, "", ""},
    {"GET", "/v2/models/ready", HS_MODEL_METADATA, "ready", ""},
    {"GET", "/v2/models/versions/versions/2", HS_MODEL_METADATA, "versions", "2"},
    {"GET", "/v2/models/a%2Fb%20c+/ready", HS_MODEL_READY, "a/b c+", ""},
    {"GET", "/v2/models/100%", HS_MODEL_METADATA, "100%", ""},
    {"POST", "/v2/models/infer/versions/10/infer/", HS_MODEL_INFER, "infer", "10"},
    {"POST", "/v1/models/a:b%20c:predict", HS_MODEL_PREDICT, "a:b c", ""},
    {"POST", "/v1/models/m/versions/2:predict/", HS_MODEL_PREDICT, "m", "2"},
    {"GET", "/v1/models/a:b", HS_MODEL_STATUS, "a:b", ""},
    {"GET", "/ui/", HS_PAGE, "", ""},
    {"GET", "/ui/status", HS_PAGE_STATUS, "", ""},
    {"GET", "/ui/models", HS_PAGE_FILE, "", ""},
    {"GET", "/ui/models/versions/variants/7", HS_PAGE_VARIANT, "versions", ""},
    {"GET", "/ui/models/variants/versions/2", HS_PAGE_MODEL, "variants", "2"},
};

static const struct {
    const char *method, *path;
    hs_http_status status;
} refused[] = {
    {"GET", "", HS_HTTP_NOT_FOUND},
    {"GET", "/v2x", HS_HTTP_NOT_FOUND},
    {"GET", "/v2/models//ready", HS_HTTP_NOT_FOUND},
    {"GET", "/v2/models/m/versions", HS_HTTP_NOT_FOUND},
    {"GET", "/v2/models/m%00/ready", HS_HTTP_NOT_FOUND},
    {"POST", "/v1/models/:predict", HS_HTTP_NOT_FOUND},
    {"POST", "/v1/models/m:explain", HS_HTTP_NOT_FOUND},
    {"GET", "/ui/page/main.js", HS_HTTP_NOT_FOUND},
    {"POST", "/ui", HS_HTTP_WRONG_METHOD},
    {"GET", "/v1/models/m:predict", HS_HTTP_WRONG_METHOD},
    {"HEAD", "/v2/models/m/infer", HS_HTTP_WRONG_METHOD},
    {"DELETE", "/v2/models/m", HS_HTTP_WRONG_METHOD},
};

START_TEST(finds)
{
    hs_route route;
    hs_reply refusal;

    ck_assert(hs_route_find(found[_i].method, found[_i].path, &route, &refusal));
    ck_assert_int_eq(route.action, found[_i].action);
    ck_assert_str_eq(route.model, found[_i].model);
    ck_assert_str_eq(route.version, found[_i].version);
}
END_TEST

START_TEST(refuses)
{
    hs_route route;
    hs_reply refusal;

    ck_assert(!hs_route_find(refused[_i].method, refused[_i].path, &route, &refusal));
    ck_assert_int_eq(refusal.status, refused[_i].status);
    hs_buffer_free(&refusal.body);
}
END_TEST

Suite *hs_route_suite(void)
{
    Suite *suite = suite_create("route");
    TCase *cases = tcase_create("route");

    tcase_add_loop_test(cases, finds, 0, HS_COUNT_OF(found));
    tcase_add_loop_test(cases, refuses, 0, HS_COUNT_OF(refused));
    suite_add_tcase(suite, cases);
    return suite;
}
