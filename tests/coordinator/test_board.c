/* The board's escaping and wording, and its OpenAPI file against the table of routes. */
#include <ctype.h>
#include <string.h>

#include "coordinator/board/pages.h"
#include "coordinator/routes.h"
#include "coordinator/workload.h"
#include "protocol/measurement.h"
#include "tests/support.h"

extern const char openapi_text[];

static void text_stays_text(void **state) {
    buffer_scoped out = {0};
    (void)state;
    html(&out, "<p title=\"%s\">%s|%.3s|%d|%+.1f%%|%zu</p>", "\"'><&",
         "a\x1b[0m\n\xff\xe2\x80\xae\xe2\x80\xacµ%s", "<<<<", -1, 0.26, (size_t)7);
    assert_string_equal(
        buffer_text(&out),
        "<p title=\"&quot;&#39;&gt;&lt;&amp;\">a?[0m\n???????µ%s|&lt;&lt;&lt;|-1|+0.3%|7</p>");
}

static void only_https_is_linked(void **state) {
    static const char *const unlinked[] = {"http://a", "javascript:alert(1)", " https://a",
                                           "//a",      "https://a\nb",        "data:,https://",
                                           ""};
    buffer_scoped out = {0};
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(unlinked); i++) {
        html_outside_link(&out, unlinked[i], "x");
        assert_string_equal(buffer_text(&out), "x");
        buffer_truncate(&out, 0);
    }
    html_outside_link(&out, "https://a/\"", "<");
    assert_string_equal(buffer_text(&out),
                        "<a href=\"https://a/&quot;\" rel=\"nofollow noreferrer\">&lt;</a>");
}

static void parameters_and_figures_are_written_whole(void **state) {
    buffer_scoped url = {0};
    (void)state;
    url_add_parameter(&url, "q", "a b&?µ");
    url_add_parameter(&url, "gpu", "H100");
    assert_string_equal(buffer_text(&url), "?q=a%20b%26%3F%C2%B5&gpu=H100");
    assert_string_equal(text_grouped(999).text, "999");
    assert_string_equal(text_grouped(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(text_date(951782400).text, "2000-02-29");
}

static void prose_has_code_and_words(void **state) {
    buffer_scoped out = {0};
    (void)state;
    draw_prose(&out, "`a <b>` is not_run (time_limit) for gemm_nt `<");
    assert_string_equal(buffer_text(&out),
                        "<code>a &lt;b&gt;</code> is not run (time limit) for gemm_nt `&lt;");
}

static void a_narrow_axis_has_two_different_labels(void **state) {
    static const struct case_result result = {
        .samples = {{107380, 107412}, 2},
        .summary = {.median = 107396, .low = 107380, .high = 107412}};
    buffer_scoped out = {0};
    (void)state;
    plot_samples(&out, &result);
    assert_non_null(
        strstr(buffer_text(&out), ">107.4 µs</text><text x=\"0\" y=\"100.0\">32 ns less</text>"));
}

static void a_workload_is_told_by_its_axes(void **state) {
    static const char suite[] =
        "{\"spec\": {\"cases\": [{\"axes\": {\"k\": 8, \"m\": 4, \"seed\": 1, \"t\": \"a\"}},"
        "{\"axes\": {\"k\": 8, \"m\": 9, \"t\": \"b\"}}, {\"axes\": {\"k\": 8, \"m\": 2, \"t\": "
        "true}}]}}";
    static const struct {
        const char *manifest;
        enum method method;
        const char *want;
    } cases[] = {
        {suite, METHOD_EVENT_MEANS, "k=8, m=2 to 9, t=a and others, over 3 cases"},
        {suite, METHOD_LAST_EVENT_MEAN, "k=8, m=2, t=true, the last of 3 cases"},
        {"{\"spec\": {\"axes\": {\"n\": 17179869184}}}", METHOD_CUPTI_MEAN, "n=17179869184"},
        {"{}", METHOD_LAST_EVENT_MEAN, ""},
    };
    struct error err;
    (void)state;
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        json_auto_t *manifest = json_parse(cases[i].manifest, strlen(cases[i].manifest), &err);
        json_auto_t *got = workload_describe(manifest, cases[i].method);
        assert_string_equal(got ? json_string_value(got) : "", cases[i].want);
    }
}

static void only_some_reruns_have_cases_and_the_page_says_so(void **state) {
    static const char text[] =
        "{\"claim\": {\"cases\": [{\"n\": 1}]}, \"reruns\": [{\"latencyNs\": 5}, {},"
        "{\"latencyNs\": 5, \"counts\": true, \"cases\": [{\"medianNs\": 5}]}]}";
    struct error err;
    buffer_scoped out = {0};
    (void)state;
    json_auto_t *status = json_parse(text, strlen(text), &err);
    draw_cases(&out, status);
    assert_non_null(strstr(buffer_text(&out), "shows 1 of the 2 reruns that passed"));
}

static void the_openapi_file_has_every_route_and_no_other(void **state) {
    struct error err;
    (void)state;
    json_auto_t *file = json_parse(openapi_text, strlen(openapi_text), &err);
    require(file != NULL, &err);
    json_t *paths = json_at(file, "paths");
    for (const struct route *route = coordinator_routes; route->path; route++) {
        char method[8];
        TEXT_COPY(method, route->method);
        for (char *letter = method; *letter; letter++) *letter = (char)tolower(*letter);
        if (json_object_del(json_object_get(paths, route->path), method) != 0)
            fail_msg("%s %s is not described", route->method, route->path);
    }
    const char *path;
    json_t *methods;
    json_object_foreach (paths, path, methods)
        if (json_object_size(methods)) fail_msg("%s is described, and not served", path);
}

TEST_MAIN(TEST(text_stays_text), TEST(only_https_is_linked),
          TEST(parameters_and_figures_are_written_whole), TEST(prose_has_code_and_words),
          TEST(a_narrow_axis_has_two_different_labels), TEST(a_workload_is_told_by_its_axes),
          TEST(only_some_reruns_have_cases_and_the_page_says_so),
          TEST(the_openapi_file_has_every_route_and_no_other))
