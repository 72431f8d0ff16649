// Which rows of held tasks reach a recording.
#include "schema/holdback.h"
#include "schema/tables.h"

static void on_put(void *written, enum table_id table, const void *row)
{
    const char *name = table == TABLE_THREAD    ? ((const struct thread *)row)->name
                       : table == TABLE_PROCESS ? ((const struct process *)row)->name
                                                : tables[table].name;
    g_string_append_printf(written, "%s ", name);
}

static void put_thread(struct holdback *holdback, uint32_t id, const char *name, int64_t end_ns)
{
    g_autofree char *passing = g_strdup(name);
    holdback_put(holdback, TABLE_THREAD, &(struct thread){id, 2, 7, passing, 0, end_ns});
}

// A shell forks, and its child runs `true` in thread 2 of process 2, until `end_ns`.
static struct holdback *run_child(GString *written, int64_t end_ns)
{
    struct holdback *holdback = holdback_new(on_put, written);
    for (uint32_t id = 1; id <= 2; id++) {
        holdback_hold(holdback, TABLE_PROCESS, id);
        holdback_put(holdback, TABLE_PROCESS,
                     &(struct process){id, id - 1, .name = id == 1 ? "sh" : "true",
                                       .end_ns = id == 1 ? NS_PER_MS : end_ns});
    }
    holdback_hold(holdback, TABLE_THREAD, 2);
    put_thread(holdback, 2, "born", NONE);
    holdback_put(holdback, TABLE_PROCESSORS, &(struct processors){.process_id = 2});
    holdback_put(holdback, TABLE_THREAD_TIME, &(struct thread_time){.thread_id = 2});
    put_thread(holdback, 2, "main", end_ns);
    g_assert_cmpstr(written->str, ==, "");
    return holdback;
}

#define ALL "main thread_time true processors sh "

static void test_brief_tasks_are_dropped(void)
{
    g_autoptr(GString) written = g_string_new(NULL);
    struct holdback *holdback = run_child(written, 2 * NS_PER_MS);
    holdback_put(holdback, TABLE_SAMPLE, &(struct sample){.thread_id = 1}); // not process 1
    g_assert_cmpuint(holdback_settle(holdback, 500 * NS_PER_MS, false), ==, 0);
    g_assert_cmpuint(holdback_settle(holdback, 2 * NS_PER_S, false), ==, 3);
    g_assert_cmpstr(written->str, ==, "sample ");
    holdback_free(holdback);
}

static void test_a_late_reference_releases_the_ancestors_too(void)
{
    g_autoptr(GString) written = g_string_new(NULL);
    struct holdback *holdback = run_child(written, 2 * NS_PER_MS);
    holdback_settle(holdback, 500 * NS_PER_MS, false);
    holdback_put(holdback, TABLE_LONG_WAIT, &(struct long_wait){.thread_id = 9, .by_thread_id = 2});
    put_thread(holdback, 2, "renamed", NONE);
    g_assert_cmpstr(written->str, ==, ALL "long_wait renamed ");
    g_assert_cmpuint(holdback_settle(holdback, 2 * NS_PER_S, true), ==, 0);
    holdback_free(holdback);
}

static void test_lasting_tasks_are_released(void)
{
    static const struct {
        int64_t end_ns, now_ns;
        bool is_last, is_written;
    } cases[] = {
        {NONE, 99 * NS_PER_MS, false, false},    {NONE, 100 * NS_PER_MS, false, true},
        {NONE, NS_PER_MS, true, true},           {100 * NS_PER_MS, 5 * NS_PER_S, false, true},
        {99 * NS_PER_MS, NS_PER_S, true, false},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GString) written = g_string_new(NULL);
        struct holdback *holdback = run_child(written, cases[i].end_ns);
        holdback_settle(holdback, cases[i].now_ns, cases[i].is_last);
        g_assert_cmpuint(written->len, ==, cases[i].is_written ? strlen(ALL) : 0);
        holdback_free(holdback);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/holdback/brief", test_brief_tasks_are_dropped);
    g_test_add_func("/holdback/referred", test_a_late_reference_releases_the_ancestors_too);
    g_test_add_func("/holdback/lasting", test_lasting_tasks_are_released);
    return g_test_run();
}
