#include "analyzers/pauses/attribution.h"
#include "analyzers/pictures/calls.h"
#include "analyzers/pictures/focus.h"
#include "schema/reader.h"

// Stacks 2 and 3 both read main;serve. In stack 4, scan is inlined into parse.
static const char stacks_sql[] =
    "INSERT INTO symbol (id, name) VALUES (1, 'main'), (2, 'serve'), (3, 'parse'), (4, 'scan'),"
    " (5, 'log');"
    "INSERT INTO frame (id, address) VALUES (1, 10), (2, 20), (3, 21), (4, 30), (5, 50);"
    "INSERT INTO frame_name (frame_id, depth, symbol_id) VALUES (1, 0, 1), (2, 0, 2), (3, 0, 2),"
    " (4, 0, 4), (4, 1, 3), (5, 0, 5);"
    "INSERT INTO stack VALUES (1, NULL, 1, 0), (2, 1, 2, 0), (3, 1, 3, 0), (4, 2, 4, 0),"
    " (5, 3, 5, 0);";

static GPtrArray *series_list_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)mark_series_free);
}

static GArray *add_series(GPtrArray *all, uint32_t graph)
{
    struct mark_series *series = mark_series_new(graph, 1, all->len + 1);
    g_ptr_array_add(all, series);
    return series->marks;
}

// "main;serve, main" for two marks.
static char *describe(const struct recording *recording, const GArray *calls, const GArray *marks)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < marks->len; i++) {
        uint32_t leaf = g_array_index(marks, struct mark, i).id;
        g_string_append(text, i ? ", " : "");
        gssize start = (gssize)text->len;
        for (uint32_t at = leaf; at;) {
            struct call call = g_array_index(calls, struct call, at);
            g_assert_cmpuint(call.parent, <, at);
            g_string_insert(text, start, at == leaf ? "" : ";");
            g_string_insert(text, start, charge_symbol_name(recording, call.symbol_id));
            at = call.parent;
        }
    }
    return g_string_free(text, false);
}

static void test_limits_of_the_tree(void)
{
    static const struct mark marks[] = {{{10, 10}, 60, 2},
                                        {{20, 20}, 40, 3},
                                        {{30, 30}, 2, 5},
                                        {{35, 90}, 698, 4},
                                        {{90, 100}, 200, CHARGE_UNATTRIBUTED}};
    static const char whole[] =
        "main;serve, main;serve, main;serve;log, main;serve;parse;scan, [unattributed]";
    static const char folded[] =
        "main;serve, main;serve, main;serve, main;serve;parse;scan, [unattributed]";
    static const struct {
        struct call_limits limits;
        struct span focus;
        double least_share;
        const char *want;
    } cases[] = {
        {{6, 35}, {0}, 0, whole},
        {{5, 35}, {0}, 0.002, folded},
        {{6, 34}, {0}, 0.002, folded},
        {{5, 35}, {29, 31}, 0.2, "main;serve, main;serve, main;serve;log, main;serve;parse;scan, "},
        {{0, 0}, {0}, 0.8, ", , , , "},
    };
    g_autoptr(Reader) reader = reader_from_sql(100, stacks_sql, NULL);
    g_autoptr(Recording) recording = reader_load(reader, SPAN_ALL, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GPtrArray) all = series_list_new();
        GArray *added = g_array_append_vals(add_series(all, 0), marks, G_N_ELEMENTS(marks));
        g_autoptr(GArray) focus = spans_new();
        g_array_append_vals(focus, &cases[i].focus, span_length(cases[i].focus) > 0);
        struct calls calls = calls_new(recording, all, focus, cases[i].limits);
        g_autoptr(GArray) list = calls.list;
        g_autofree char *got = describe(recording, list, added);
        g_assert_cmpstr(got, ==, cases[i].want);
        g_assert_cmpfloat_with_epsilon(calls.least_share, cases[i].least_share, 1e-9);
    }
}

static void test_focus(void)
{
    g_autoptr(GArray) items = spans_new();
    for (int64_t at_ns = 0; at_ns < 1000; at_ns += 10)
        g_array_append_vals(items, &(struct span){at_ns, at_ns}, 1);
    g_array_append_vals(items, &(struct span){0, 200}, 1);
    // The first costs three instants and the long item, the second too much, and the third nothing.
    g_autoptr(GArray) landmarks = spans_new();
    g_array_append_vals(landmarks, (struct span[]){{100, 110}, {400, 500}, {102, 105}, {800, 810}},
                        4);
    for (size_t budget = 6; budget <= 7; budget++) {
        g_autoptr(GArray) focus = focus_choose(landmarks, items, budget);
        static const struct span want[] = {{90, 120}, {790, 820}};
        g_assert_cmpmem(focus->data, focus->len * sizeof *want, want, (budget - 5) * sizeof *want);
        g_assert_cmpuint(focus_find(focus, (struct span){90, 90}), ==, 0);
        g_assert_cmpuint(focus_find(focus, (struct span){120, 120}), ==, focus->len);
        g_assert_cmpuint(focus_find(focus, (struct span){0, 90}), ==, focus->len);
    }
}

// A busy thread takes turns at four stacks, which a fixed stride would alias. A quiet one has 50
// marks.
static void test_thinning_keeps_totals_shares_and_the_focus(void)
{
    enum { BUSY = 200000, QUIET = 50, LIMIT = 8000 };
    g_autoptr(GPtrArray) all = series_list_new();
    GArray *busy = add_series(all, 0), *quiet = add_series(all, 0);
    for (int64_t i = 0; i < BUSY; i++)
        g_array_append_vals(busy, &(struct mark){{10 * i, 10 * i}, i % 4 ? 10 : 70, i % 4}, 1);
    for (int64_t i = 0; i < QUIET; i++)
        g_array_append_vals(quiet, &(struct mark){{1000 * i, 1000 * i}, 10, 0}, 1);
    g_autoptr(GArray) landmarks = spans_new();
    g_array_append_vals(landmarks, &(struct span){1000000, 1001000}, 1);
    g_autoptr(GArray) focus = marks_thin(all, landmarks, LIMIT);

    g_assert_cmpuint(busy->len + quiet->len, <=, LIMIT);
    g_assert_cmpuint(busy->len, >, 0.9 * LIMIT);
    g_assert_cmpuint(quiet->len, >=, QUIET / 2);
    g_assert_true(((struct mark_series *)all->pdata[0])->thinned);
    int64_t by_id_ns[4] = {0}, in_focus = 0, last_ns = 0;
    for (size_t i = 0; i < busy->len; i++) {
        struct mark mark = g_array_index(busy, struct mark, i);
        g_assert_cmpint(mark.span.start_ns, >=, last_ns);
        last_ns = mark.span.start_ns;
        by_id_ns[mark.id] += mark.ns;
        if (focus_find(focus, mark.span) < focus->len) {
            g_assert_cmpint(mark.ns, ==, mark.id ? 10 : 70);
            in_focus++;
        }
    }
    g_assert_cmpint(in_focus, ==, 300);
    g_assert_cmpint(by_id_ns[0] + by_id_ns[1] + by_id_ns[2] + by_id_ns[3], ==, 25L * BUSY);
    for (size_t id = 0; id < 4; id++)
        g_assert_cmpfloat_with_epsilon(by_id_ns[id] / (25.0 * BUSY), id ? 0.1 : 0.7, 0.02);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/flames/limits-of-the-tree", test_limits_of_the_tree);
    g_test_add_func("/flames/focus", test_focus);
    g_test_add_func("/flames/thinning", test_thinning_keeps_totals_shares_and_the_focus);
    return g_test_run();
}
