#include "profiler/sources/tid_filter.h"

static void test_known_filters(void)
{
    static const struct {
        const char *why;
        pid_t tids[4], last_given;
        const char *want;
    } cases[] = {
        {"neighbours join",
         {12, 10, 11, 10},
         50,
         "(pid >= 10 && pid <= 12) || (pid >= 51 && pid <= 4194304)"},
        {"the newest joins those to come", {50, 49, 60, 50}, 50, "(pid >= 49 && pid <= 4194304)"},
        {"after a wrap",
         {9000, 300, 9001, 300},
         400,
         "(pid >= 300 && pid <= 300) || (pid >= 401 && pid <= 4194304)"},
        {"the last id is unknown", {7, 7, 7, 7}, 0, "(pid >= 1 && pid <= 4194304)"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_autoptr(GArray) tids = g_array_new(false, false, sizeof(pid_t));
        g_array_append_vals(tids, cases[i].tids, G_N_ELEMENTS(cases[i].tids));
        struct tid_filter filter = tid_filter_of(tids, cases[i].last_given);
        g_autofree char *text = tid_filter_text(&filter);
        g_assert_cmpstr(text, ==, cases[i].want);
    }
}

static int descending(const void *a, const void *b)
{
    return *(const int *)b - *(const int *)a;
}

// The best filter leaves out the widest gaps, and so a known number of ids.
static void test_random_ids(void)
{
    enum { LAST_GIVEN = 3000 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 200; round++) {
        g_autoptr(GArray) tids = g_array_new(false, false, sizeof(pid_t));
        for (int left = g_rand_int_range(random, 1, 100); left > 0; left--) {
            pid_t tid = g_rand_int_range(random, 1, LAST_GIVEN);
            g_array_append_val(tids, tid);
        }
        struct tid_filter filter = tid_filter_of(tids, LAST_GIVEN);

        g_autoptr(GArray) gaps = g_array_new(false, false, sizeof(int));
        for (guint i = 0; i < tids->len; i++) {
            pid_t tid = g_array_index(tids, pid_t, i);
            g_assert_true(tid_filter_admits(&filter, tid));
            pid_t next = i + 1 < tids->len ? g_array_index(tids, pid_t, i + 1) : LAST_GIVEN + 1;
            int gap = MAX(next - tid - 1, 0);
            g_array_append_val(gaps, gap);
        }
        g_array_sort(gaps, descending);
        int want = g_array_index(tids, pid_t, 0) - 1, left_out = 0;
        for (guint i = 0; i < MIN(gaps->len, TID_FILTER_RANGES - 1); i++)
            want += g_array_index(gaps, int, i);
        for (pid_t tid = 1; tid < 2 * LAST_GIVEN; tid++)
            left_out += !tid_filter_admits(&filter, tid);
        g_assert_cmpint(left_out, ==, want);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/tid-filter/known", test_known_filters);
    g_test_add_func("/tid-filter/random", test_random_ids);
    return g_test_run();
}
