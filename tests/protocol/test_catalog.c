#include "kernels/builtin.h"
#include "protocol/catalog.h"
#include "tests/support.h"

/* A run of the real catalog for each kind of workload, by its id or by a prefix of its digest. */
static void a_real_run_gives_its_operation_and_cases(void **state) {
    static const struct {
        const char *run, *operation, *last_case;
        size_t case_count;
    } rows[] = {
        {"c0f35215e360", "conv2d", "batch=1,channels=128,kernelsize=32,size=256", 4},
        {"01a00732-642a-70a2-870f-c6ac1d1a108f", "histogram", "contention=10,size=10485760", 6},
        {"12b50e1f02f5", "vectoradd", "size=16384", 5},
        {"01a00b1b-db83-7ec7-8d16-86318c501262", "gemm_nt", "k=7168,m=1,n=256", 1},
    };
    struct path path = public_data("kernelindex/catalog.jsonl.zst");
    buffer_scoped catalog = {0};
    struct error err;
    (void)state;
    require(file_read(path.text, CATALOG_LIMIT, &catalog, &err) && catalog_unpack(&catalog, &err),
            &err);
    for (size_t i = 0; i < ARRAY_LEN(rows); i++) {
        SCOPED(catalog_run_free) struct catalog_run run = {0};
        SCOPED(known_operation_free) struct known_operation known = {0};
        struct case_list cases;
        struct picks picks;
        require(catalog_find_run(&catalog, rows[i].run, &run, &err), &err);
        assert_string_equal(catalog_builtin_name(&run), rows[i].operation);
        require(operation_by_name(rows[i].operation, &known, &err) &&
                    catalog_run_cases(&run, &known.operation, &cases, &picks, &err),
                &err);
        assert_int_equal(cases.count, rows[i].case_count);
        assert_string_equal(axes_text(&cases.items[cases.count - 1]).text, rows[i].last_case);
        assert_int_equal(picks.items[picks.count - 1], cases.count - 1);
        assert_false(digest_is_zero(&run.source));
    }
    SCOPED(catalog_run_free) struct catalog_run of_nvfp4 = {0};
    require(catalog_find_run(&catalog, "01A00B1D-01EC-7C83-A523-30E2203C2324", &of_nvfp4, &err),
            &err);
    assert_null(catalog_builtin_name(&of_nvfp4));
}

TEST_MAIN(TEST(a_real_run_gives_its_operation_and_cases))
