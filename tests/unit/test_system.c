#include "unit.h"

#include "core/job.h"
#include "core/lab/gpus.h"
#include "core/system/ini.h"

#include <unistd.h>

static int collect(void *out, const char *section, const char *key, const char *value)
{
    buffer_format(out, "<%s|%s|%s>", section, key, value);
    return 0;
}

static void settings_take_quotes_and_any_line_ends(void **state)
{
    static const char *const cases[][2] = {
        {"[s]\ra = 1\rb = 2\r", "<s|a|1><s|b|2>"},
        {"[s] ; why\r\n\r\n# a = 0\r\na = 1 ; why\r\n", "<s|a|1>"},
        {"a = \"/my envs/x ; y\" ; why\nb='e4m3,block=row'",
         "<|a|/my envs/x ; y><|b|e4m3,block=row>"},
        {"a = \"\nb = ' \"\nc = #", "<|a|\"><|b|' \"><|c|#>"},
    };
    text_list notices = {0};
    struct buffer seen = {0};

    (void)state;
    each_row (row, cases) {
        read_ini_text(&notices, "file", (*row)[0], collect, &seen);
        assert_string_equal(buffer_text(&seen), (*row)[1]);
        assert_int_equal(notices.count, 0);
        buffer_free(&seen);
    }

    read_ini_text(&notices, "file", "\r\n\rwrong", collect, &seen);
    assert_true(notices.count == 1 && starts_with(notices.items[0], "file, line 3:"));
    text_list_free(&notices);
}

static void cards_are_matched_by_their_whole_names(void **state)
{
    static const char *const cases[][2] = {
        {"NVIDIA H100 80GB HBM3", "h100"}, {"NVIDIA H100 PCIe", "h100-pcie"},
        {"NVIDIA H100 NVL", "h100-nvl"},   {"NVIDIA B200", "b200"},
        {"NVIDIA GB200", "gb200"},         {"A100-PCIE-40GB", "a100-40gb"},
        {"NVIDIA RTX A1000", NULL},        {"NVIDIA GeForce RTX 4090 Laptop GPU", NULL},
        {"NVIDIA GH200 480GB", NULL},      {"CPU", NULL},
    };

    (void)state;
    each_row (row, cases) {
        const struct gpu *gpu = match_gpu((*row)[0]);

        assert_true(same_text(gpu ? gpu->name : NULL, (*row)[1]));
    }
}

/* It looks at its own job, so that no other thread's timing matters. */
static int work_in_steps(void *argument, struct job *job)
{
    struct job_status *seen = argument;

    job_step(job, 0, 4, "Stepping");
    seen[0] = job_poll(job);
    usleep(600000);
    job_step(job, 1, 4, "Stepping");
    job_progress_in_step(job, 0.5);
    job_progress_in_step(job, PROGRESS_UNKNOWN);
    seen[1] = job_poll(job);
    job_progress(job, 0.9, "Something else");
    seen[2] = job_poll(job);
    return 0;
}

static void a_job_tells_the_time_left_in_its_stage(void **state)
{
    struct job_status seen[3];

    (void)state;
    assert_int_equal(job_finish(job_start(work_in_steps, seen)), 0);
    assert_true(seen[0].seconds_left < 0 && seen[2].seconds_left < 0);
    assert_float_equal(seen[1].share, 0.375, 0);
    assert_true(seen[1].seconds_left > 0 && seen[1].seconds_left <= seen[1].seconds * 5 / 3);
}

int test_system(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_take_quotes_and_any_line_ends),
        cmocka_unit_test(a_job_tells_the_time_left_in_its_stage),
        cmocka_unit_test(cards_are_matched_by_their_whole_names),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
