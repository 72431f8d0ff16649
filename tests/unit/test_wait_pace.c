// The threshold of long waits, under loads of known shape.
#include "profiler/bpf/waits/limits.h"
#include "profiler/sources/waits/pace.h"

#include <math.h>

#define ROWS_PER_S 600
#define TICKS_PER_S 20

struct load {
    int per_s;
    int64_t sleep_us;
};

struct run {
    struct pace pace;
    struct wait_tally tally;
    int64_t now_ns;
    double rows_per_s;
    int changes; // of the threshold
};

static struct run run_new(double rows_per_s)
{
    struct run run = {.now_ns = NS_PER_S, .rows_per_s = rows_per_s};
    pace_init(&run.pace, rows_per_s, run.now_ns);
    return run;
}

// Returns the rows that were charged.
static uint64_t run_for(struct run *run, int ticks, const struct load loads[2])
{
    static uint32_t tid;
    uint64_t before = run->tally.charged_rows;
    const struct wait_settings *settings = &run->pace.settings;
    for (int tick = 0; tick < ticks; tick++) {
        for (const struct load *load = loads; load < loads + 2; load++) {
            uint64_t sleep_ns = load->sleep_us * NS_PER_US, end_ns = run->now_ns + sleep_ns;
            for (int i = 0; i < load->per_s / TICKS_PER_S; i++) {
                struct absence absence = {run->now_ns, end_ns, end_ns};
                __u64 *charged = &run->tally.charged_rows;
                run->tally.waits[wait_step_of(sleep_ns)]++;
                run->tally.asleep_ns[wait_step_of(sleep_ns)] += sleep_ns;
                if (absence_is_wanted(&absence, settings, *charged, tid++))
                    *charged += absence_rows(&absence, braked_threshold_ns(settings, *charged));
            }
        }
        uint64_t threshold_ns = settings->threshold_ns;
        pace_update(&run->pace, &run->tally, run->rows_per_s,
                    run->now_ns += NS_PER_S / TICKS_PER_S);
        run->changes += settings->threshold_ns != threshold_ns;
    }
    return run->tally.charged_rows - before;
}

static void test_steady_loads(void)
{
    static const struct {
        const char *why;
        struct load loads[2];
        int64_t want_us;
    } cases[] = {
        {"a quiet program has every wait", {{400, 30}}, 0},
        {"a flood of brief sleeps leaves the rest", {{50000, 15}, {100, 700}}, 100},
        {"a busy loop", {{3000, 250}, {200, 1500}}, 500},
        {"hundreds of threads in short sleeps", {{60000, 6000}}, 10000},
        {"long sleeps do not crowd out all others", {{5000, 40000}, {80, 3000}}, 0},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        struct run run = run_new(ROWS_PER_S);
        uint64_t rows = run_for(&run, 20 * TICKS_PER_S, cases[i].loads);
        g_assert_cmpint(run.pace.settings.threshold_ns, ==, cases[i].want_us * NS_PER_US);
        g_assert_cmpuint(rows, <=, 22 * ROWS_PER_S);
        g_assert_cmpint(run.changes, <=, 1);
    }
}

static void test_bursts(void)
{
    static const struct load quiet[2] = {{100, 5000}}, burst[2] = {{8000, 20}};
    struct run run = run_new(ROWS_PER_S);
    g_assert_cmpuint(run_for(&run, 1, burst), ==, 400);
    run_for(&run, TICKS_PER_S, quiet);
    g_assert_cmpint(run.changes, ==, 0);

    g_assert_cmpuint(run_for(&run, 10, burst), <, 2 * ROWS_PER_S);
    g_assert_cmpuint(run.pace.settings.threshold_ns, >, 0);
    run_for(&run, TICKS_PER_S + 1, quiet);
    g_assert_cmpuint(run.pace.settings.threshold_ns, ==, 0);

    run = run_new(INFINITY);
    g_assert_cmpuint(run_for(&run, TICKS_PER_S, burst), ==, 8000);
}

static void test_buckets_follow_the_number_of_busy_threads(void)
{
    static const struct load none[2];
    static const int threads[] = {1, 400, 16, 1};
    struct run run = run_new(ROWS_PER_S);
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++) {
        double due = 0, per_s = 0;
        for (int tick = 0; tick < 20 * TICKS_PER_S; tick++) {
            per_s = threads[i] * (double)NS_PER_S / (double)run.pace.settings.bucket_ns;
            due += per_s / TICKS_PER_S;
            run.pace.buckets += (int64_t)due;
            due -= floor(due);
            run_for(&run, 1, none);
        }
        g_assert_cmpfloat(per_s, <=, 250);
        g_assert_cmpfloat(per_s, >=, 90);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/wait-pace/steady", test_steady_loads);
    g_test_add_func("/wait-pace/bursts", test_bursts);
    g_test_add_func("/wait-pace/buckets", test_buckets_follow_the_number_of_busy_threads);
    return g_test_run();
}
