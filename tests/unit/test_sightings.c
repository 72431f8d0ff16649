// The live recorder tells each spike once, and looks only when a row gives it reason.
#include "tools/record_sightings.h"
#include "tools/record_suspects.h"

#define MS NS_PER_MS

// `found` is what an analysis of that range gave, in ms: "100-300 900-2000+", where + goes on.
// `told` is in the same form, with + for a hang and ? for one that was lost.
struct look {
    int from_ms, to_ms;
    const char *found, *told;
};

static char *look_once(struct sightings *sightings, const struct look *look, bool is_last)
{
    g_autoptr(GArray) spikes = g_array_new(false, false, sizeof(struct spike));
    for (char *at = (char *)look->found; *at;) {
        struct spike spike = {strtol(at, &at, 10) * MS};
        spike.end_ns = strtol(at + 1, &at, 10) * MS;
        spike.goes_on = *at == '+';
        at += spike.goes_on;
        g_array_append_val(spikes, spike);
    }
    g_autoptr(GArray) news = sightings_update(
        sightings, spikes, (struct span){look->from_ms * MS, look->to_ms * MS}, is_last);
    GString *told = g_string_new(NULL);
    for (guint i = 0; i < news->len; i++) {
        struct sighting one = g_array_index(news, struct sighting, i);
        g_string_append_printf(told, "%s%d-%d%s", i ? " " : "", (int)(one.span.start_ns / MS),
                               (int)(one.span.end_ns / MS),
                               (const char *[]){"", "+", "?"}[one.state]);
    }
    return g_string_free(told, false);
}

static void test_each_is_told_once(void)
{
    static const struct {
        const char *why;
        struct look looks[6];
    } cases[] = {
        {"ranges overlap, and then cut it",
         {{0, 1000, "100-400", "100-400"}, {0, 2000, "100-400", ""}, {350, 3000, "350-400", ""}}},
        {"it lies across the end of a look",
         {{0, 1000, "800-1000+", ""},
          {0, 1500, "800-1400", ""},
          {0, 2000, "800-1400", "800-1400"}}},
        {"a later look bounds or divides it otherwise",
         {{0, 1000, "100-400", "100-400"},
          {0, 2000, "90-410", ""},
          {0, 3000, "100-200 210-400", ""}}},
        {"the habits that show it come late", {{0, 1000, "", ""}, {0, 9000, "100-400", "100-400"}}},
        {"it vanishes before it is told", {{0, 1000, "800-1000+", ""}, {0, 2000, "", ""}}},
        {"a hang outlasts the history",
         {{0, 3000, "1000-3000+", "1000-3000+"},
          {0, 9000, "1000-9000+", ""},
          {5000, 18000, "5000-18000+", "1000-18000+"},
          {15000, 30000, "15000-25000", "1000-25000"},
          {15000, 31000, "15000-25000", ""}}},
        {"others come during a hang",
         {{0, 3000, "1000-3000+", "1000-3000+"},
          {0, 5000, "1000-5000+ 2000-2300 4000-4100", "2000-2300 4000-4100"},
          {0, 7000, "1000-6000 2000-2300 4000-4100", "1000-6000"}}},
        {"a hang is lost from sight",
         {{0, 3000, "1000-3000+", "1000-3000+"}, {0, 5000, "", "1000-3000?"}, {0, 7000, "", ""}}},
        {"its source ends",
         {{0, 3000, "1000-3000+", "1000-3000+"},
          {0, 6000, "1000-3500+", "1000-3500?"},
          {0, 7000, "1000-3500+", ""}}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        struct sightings *sightings = sightings_new();
        for (const struct look *look = cases[i].looks; look->found; look++) {
            g_autofree char *told = look_once(sightings, look, false);
            g_assert_cmpstr(told, ==, look->told);
        }
        g_assert_cmpint(sightings_due_ns(sightings), ==, INT64_MAX);
        sightings_free(sightings);
    }
}

static void test_the_last_look_leaves_nothing(void)
{
    struct sightings *sightings = sightings_new();
    g_autofree char *told =
        look_once(sightings, &(struct look){0, 1000, "700-900 950-1000+"}, true);
    g_assert_cmpstr(told, ==, "700-900 950-1000?");
    sightings_free(sightings);
}

// Returns when a look is due after it, in ms; -1 if none is.
static int64_t add_sleep(struct suspects *suspects, const char *syscall, int start_ms, int end_ms,
                         enum ended_by ended_by)
{
    suspects_add(suspects, TABLE_LONG_WAIT,
                 &(struct long_wait){start_ms * MS, end_ms * MS, 1, .syscall = syscall,
                                     .ended_by = ended_by});
    int64_t due_ns = suspects_due_ns(suspects);
    return due_ns == INT64_MAX ? -1 : due_ns / MS;
}

static void test_only_new_suspects_hurry(void)
{
    struct suspects *suspects = suspects_new();
    g_autoptr(GArray) spikes = spans_new();
    g_assert_cmpint(add_sleep(suspects, "epoll_wait", 0, 15, ENDED_BY_TIMER), ==, -1);
    g_assert_cmpint(suspects_latest_ns(suspects), ==, INT64_MIN);
    g_assert_cmpint(add_sleep(suspects, "epoll_wait", 100, 200, ENDED_BY_TIMER), ==, 700);
    suspects_judge(suspects, 700 * MS, spikes);
    g_assert_cmpint(add_sleep(suspects, "epoll_wait", 800, 950, ENDED_BY_TIMER), ==, -1);
    g_assert_cmpint(suspects_latest_ns(suspects), ==, 950 * MS);

    // What was in a spike stays suspect.
    g_assert_cmpint(add_sleep(suspects, "fsync", 1000, 1250, ENDED_BY_NOTHING), ==, 2500);
    g_assert_cmpint(add_sleep(suspects, "fsync", 1000, 1300, ENDED_BY_INTERRUPT), ==, 1800);
    g_array_append_vals(spikes, &(struct span){1000 * MS, 1300 * MS}, 1);
    suspects_judge(suspects, 1800 * MS, spikes);
    g_assert_cmpint(add_sleep(suspects, "fsync", 2000, 2030, ENDED_BY_INTERRUPT), ==, 2530);
    suspects_free(suspects);
}

static void test_a_run_that_goes_on_is_due_as_a_hang(void)
{
    struct suspects *suspects = suspects_new();
    for (int64_t at_ns = NS_PER_S; at_ns < 3 * NS_PER_S; at_ns += 50 * MS)
        suspects_add(suspects, TABLE_THREAD_TIME,
                     &(struct thread_time){1, at_ns, at_ns + 50 * MS, 49 * MS});
    g_assert_cmpint(suspects_due_ns(suspects), ==, NS_PER_S + HANG_NS);
    suspects_free(suspects);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/sightings/once", test_each_is_told_once);
    g_test_add_func("/sightings/last", test_the_last_look_leaves_nothing);
    g_test_add_func("/suspects/new", test_only_new_suspects_hurry);
    g_test_add_func("/suspects/run", test_a_run_that_goes_on_is_due_as_a_hang);
    return g_test_run();
}
