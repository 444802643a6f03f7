#include "daemon/handlers/handlers.h"
#include "tests/unit/daemon/parts.h"

static const struct {
    const char *method, *path;
    hs_handler *handler;
    const char *model, *version;
} found[] = {
    {"GET", "/v2/", hs_handle_server_metadata, "", ""},
    {"GET", "/v2/models/", hs_handle_model_list, "", ""},
    {"HEAD", "/v2/health/live", hs_handle_live, "", ""},
    {"GET", "/v2/models/ready", hs_handle_model_metadata, "ready", ""},
    {"GET", "/v2/models/versions/versions/2", hs_handle_model_metadata, "versions", "2"},
    {"GET", "/v2/models/a%2Fb%20c+/ready", hs_handle_model_ready, "a/b c+", ""},
    {"GET", "/v2/models/100%", hs_handle_model_metadata, "100%", ""},
    {"POST", "/v2/models/infer/versions/10/infer/", hs_handle_inference, "infer", "10"},
    {"POST", "/v1/models/a:b%20c:predict", hs_handle_inference, "a:b c", ""},
    {"POST", "/v1/models/m/versions/2:predict/", hs_handle_inference, "m", "2"},
    {"GET", "/v1/models/a:b", hs_handle_v1_model, "a:b", ""},
    {"POST", "/models/embed", hs_handle_inference, "embed", ""},
    {"GET", "/models/m/versions/2/info", hs_handle_text_info, "m", "2"},
    {"POST", "/embed/", hs_handle_text, "", ""},
    {"GET", "/ui/", hs_handle_page, "", ""},
    {"GET", "/ui/status", hs_handle_page_status, "", ""},
    {"GET", "/ui/models", hs_handle_page_file, "", ""},
    {"GET", "/ui/models/versions/variants/7", hs_handle_page_variant, "versions", ""},
    {"GET", "/ui/models/variants/versions/2", hs_handle_page_model, "variants", "2"},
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
    hs_path_names names;
    hs_reply refusal;
    const hs_route *route = hs_route_find(hs_routes, found[_i].method, found[_i].path, &names, &refusal);

    ck_assert(route && route->handler == found[_i].handler);
    ck_assert_str_eq(names.model, found[_i].model);
    ck_assert_str_eq(names.version, found[_i].version);
}
END_TEST

START_TEST(refuses)
{
    hs_path_names names;
    hs_reply refusal;

    ck_assert(!hs_route_find(hs_routes, refused[_i].method, refused[_i].path, &names, &refusal));
    ck_assert_int_eq(refusal.status, refused[_i].status);
    hs_message_free(&refusal.message);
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
