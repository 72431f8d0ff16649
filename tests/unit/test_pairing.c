// Pairing of probe hits: an interval is only ever made of a beginning and its own end.
#include "profiler/runtimes/probes/pairing.h"

// A script is a list of hits, 100 µs apart from 100 µs on. A hit is an act, a task (a letter) and a
// depth (a digit). The acts are ( begin, ) end, @ jump to the entry, ~ restart, ! loss of hits
// since the last, and . nothing. Returns the intervals in units of 100 µs.
static char *play(const char *script, int64_t *unended)
{
    const int64_t step_ns = 100 * NS_PER_US;
    struct pairing pairing;
    pairing_init(&pairing);
    g_auto(GStrv) hits = g_strsplit(script, " ", -1);
    for (int i = 0; hits[i]; i++) {
        const char *hit = hits[i];
        struct mark mark = {script, hit[1], hit[1] ? hit[2] : 0, .time_ns = (i + 1) * step_ns};
        struct interval ended;
        if (hit[0] == '(')
            pairing_begin(&pairing, &mark);
        else if (hit[0] == ')' && pairing_end(&pairing, &mark, 0, &ended))
            pairing_finish(&pairing, &ended);
        else if (hit[0] == '@')
            pairing_again(&pairing, &mark);
        else if (hit[0] == '~')
            pairing_restart(&pairing, &mark);
        else if (hit[0] == '!')
            pairing_lose(&pairing, (struct span){mark.time_ns - step_ns, mark.time_ns});
    }
    GString *found = g_string_new(NULL);
    for (guint i = 0; i < pairing.finished->len; i++) {
        const struct interval *interval = &g_array_index(pairing.finished, struct interval, i);
        g_string_append_printf(found, "%s%d-%d", i ? " " : "",
                               (int)(interval->mark.time_ns / step_ns),
                               (int)(interval->end_ns / step_ns));
    }
    *unended = pairing.unended;
    pairing_clear(&pairing);
    return g_string_free(found, false);
}

static void test_scripts(void)
{
    static const struct {
        const char *why, *script, *want;
        int64_t unended;
    } cases[] = {
        {"one after another", "(a1 )a1 (a1 )a1", "1-2 3-4"},
        {"recursion", "(a1 (a2 )a2 (a2 )a2 )a1", "1-6"},
        {"two tasks at once", "(a1 (b1 )a1 )b1", "1-3 2-4"},
        {"an end with no beginning", ")a1 (a1 )a1", "2-3"},
        {"an exception", "(a1 (a1 )a1", "2-3", 1},
        {"an exception out of an inner call", "(a1 (a2 )a1", "1-3", 1},
        {"a deeper call after an exception", "(a1 (a2 )a2 (a1 )a1", "2-3 4-5", 1},
        {"another caller's return from shared code", "(a1 )a2 )a1", "1-3"},
        {"a jump back to the entry", "(a1 @a1 (a1 )a1", "1-4"},
        {"lost hits", "(a1 )a1 (a1 ! )a1 (a1 )a1", "1-2 6-7"},
        {"a prompt restart", "(a0 ~a0 . )a0", "1-2"},
        {"a slow restart", "(a0 ~a0 . . )a0", "1-5"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("%s", cases[i].why);
        int64_t unended;
        g_autofree char *found = play(cases[i].script, &unended);
        g_assert_cmpstr(found, ==, cases[i].want);
        g_assert_cmpint(unended, ==, cases[i].unended);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/pairing/scripts", test_scripts);
    return g_test_run();
}
