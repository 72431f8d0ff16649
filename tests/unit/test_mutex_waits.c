// Looks at a Go mutex's waiters and its releases, drawn as text: a character for each 10 ms.
#include "profiler/runtimes/go/mutex_waits.h"

#include <inttypes.h>

#define TICK_NS (10 * NS_PER_MS)
#define LOCK 4096

// In `waiters` a letter is a waiter that the look saw, and a digit so many that it only counted. In
// `releases` a digit is the stack of a release just after the look, and ? the same after a loss.
static char *rows_of(const char *waiters, const char *releases)
{
    struct mutex_waits *waits = mutex_waits_new(-TICK_NS);
    g_autoptr(GArray) seen = g_array_new(false, false, sizeof(struct sighting));
    for (size_t i = 0; waiters[i]; i++) {
        int64_t time_ns = (int64_t)i * TICK_NS, release_ns = time_ns + NS_PER_MS;
        bool is_counted = g_ascii_isdigit(waiters[i]);
        const struct sighting one = {LOCK, is_counted ? 0 : waiters[i], 7,
                                     is_counted ? waiters[i] - '0' : 1};
        g_array_append_vals(g_array_set_size(seen, 0), &one, waiters[i] != '.');
        mutex_waits_look(waits, time_ns, seen);
        if (i < strlen(releases) && releases[i] != '.' &&
            mutex_waits_see_release(waits, LOCK, release_ns))
            mutex_waits_release(waits, LOCK, release_ns, releases[i] == '?' ? release_ns : 0, 1,
                                releases[i] == '?' ? 9 : releases[i] - '0');
    }
    GString *text = g_string_new(NULL);
    for (struct lock_wait row; mutex_waits_take(waits, INT64_MAX, &row);)
        g_string_append_printf(text, "%" PRId64 "-%" PRId64 ":%" PRId64 " by %u; ",
                               row.start_ns / NS_PER_MS, row.end_ns / NS_PER_MS,
                               row.weight_ns / NS_PER_MS, row.holder_stack_id);
    mutex_waits_free(waits);
    return g_string_free(text, false);
}

static void test_rows(void)
{
    static const struct {
        const char *why, *waiters, *releases, *want;
    } cases[] = {
        {"one hold", ".aaa.", "...1.", "5-35:30 by 1; "},
        {"a release dates a long wait's end", ".aaaaaaaaaa.", "..........1.", "5-101:96 by 1; "},
        {"one after the next look does not", ".aaaaaaaaaa..", "...........1.", "5-105:100 by 1; "},
        {"two holders in turn", ".aaaa.", ".1..2.", "5-15:10 by 1; 5-45:30 by 2; "},
        {"two waiters in turn", ".aabb.", "..1.2.", "5-25:20 by 1; 25-45:20 by 2; "},
        {"no probe", ".aa.", "", "5-25:20 by 0; "},
        {"the holder's release may have been lost", ".aa.", "..?.", "5-25:20 by 0; "},
        {"a release before the wait", ".aa.", "1...", "5-25:20 by 0; "},
        {"waiters that are only counted", ".35.", "..1.", "5-15:30 by 1; 15-25:50 by 1; "},
        {"a wait that has not ended", ".aa", "", ""},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        g_autofree char *got = rows_of(cases[i].waiters, cases[i].releases);
        g_assert_cmpstr(got, ==, cases[i].want);
    }
}

static void test_a_hang_has_rows_before_it_ends(void)
{
    g_autofree char *waiters = g_strnfill(350, 'a'), *got = NULL;
    waiters[0] = '.';
    got = rows_of(waiters, "");
    g_assert_cmpstr(got, ==, "5-1005:1000 by 0; 5-2005:1000 by 0; ");
}

static void test_longest(void)
{
    struct mutex_waits *waits = mutex_waits_new(0);
    g_autoptr(GArray) seen = g_array_new(false, false, sizeof(struct sighting));
    for (int64_t look = 1; look <= 3; look++) {
        g_array_append_vals(seen, &(struct sighting){LOCK, look, 7, 1}, 1);
        mutex_waits_look(waits, look * TICK_NS, seen);
    }
    g_assert_cmpint(mutex_waits_longest_ns(waits), ==, 25 * NS_PER_MS);
    mutex_waits_free(waits);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/mutex-waits/rows", test_rows);
    g_test_add_func("/mutex-waits/hang", test_a_hang_has_rows_before_it_ends);
    g_test_add_func("/mutex-waits/longest", test_longest);
    return g_test_run();
}
