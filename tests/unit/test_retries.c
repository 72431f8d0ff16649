// Sleeps of 5 ms for the GIL, against a threshold of 10 ms.
#include "profiler/bpf/waits/retries.h"

#include <glib.h>

#define MS 1000000ULL

static void test_sleeps_are_joined(void)
{
    static const struct {
        const char *why;
        unsigned count;               // the lock is free after the last
        __u64 sleeps_between, ran_ns; // from each to the next
        unsigned want_rows, want_last_ms;
    } cases[] = {
        {"one", 1, 0, 0, 1, 5},
        {"eight", 8, 0, 10000, 1, 40},
        {"the thread worked between them", 8, 0, MS, 1, 5},
        {"or slept for something else", 8, 1, 10000, 1, 5},
        {"a wait that goes on comes in pieces", 2 * RETRIES_PIECE_NS / (5 * MS) + 3, 0, 0, 3, 15},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        struct retries retries = {0};
        struct absence absence = {0};
        unsigned rows = 0;
        for (__u64 n = 1; n <= cases[i].count; n++) {
            absence = (struct absence){
                .start_ns = n * 5 * MS, .ready_ns = (n + 1) * 5 * MS, .end_ns = (n + 1) * 5 * MS};
            rows += !retries_join(&retries, &absence, n * (1 + cases[i].sleeps_between),
                                  n * cases[i].ran_ns, n < cases[i].count, 10 * MS);
        }
        g_assert_cmpuint(rows, ==, cases[i].want_rows);
        g_assert_cmpuint(absence.end_ns - absence.start_ns, ==, cases[i].want_last_ms * MS);
    }
}

static void test_a_sleep_with_its_own_row_is_not_kept_back(void)
{
    struct absence absence = {.start_ns = MS, .ready_ns = 12 * MS, .end_ns = 12 * MS};
    g_assert_false(retries_join(&(struct retries){0}, &absence, 1, 0, true, 10 * MS));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/retries/joined", test_sleeps_are_joined);
    g_test_add_func("/retries/own-row", test_a_sleep_with_its_own_row_is_not_kept_back);
    return g_test_run();
}
