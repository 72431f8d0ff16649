// Perf maps: their lines, their overlaps, and what they say has changed.
#include "profiler/stacks/names/perf_map.h"

#include <glib.h>

static struct perf_map_change feed(struct perf_map *map, const char *text)
{
    struct perf_map_change change = {0};
    perf_map_feed(map, text, strlen(text), &change);
    return change;
}

static void test_lines(void)
{
    static const struct {
        const char *text, *want_at_0x105;
        size_t bad_lines;
    } cases[] = {
        {"100 10 void A.b(int, long) [tier 1]\n", "void A.b(int, long) [tier 1]"},
        {"0x0000000000000100 0x10 prefixed\r\n", "prefixed"},
        {"\n  100\t10   padded  \n\n", "padded"},
        {"100 10 unfinished", NULL},
        {"100 5 ends before\n106 5 starts after\n", NULL},
        {"100 10 kept\n105 0 empty\n100 10 \n", "kept"},
        {"nonsense\n100\n100 -1 x\n100 10 kept\n100 10x y\n", "kept", 4},
        {"100 ffffffffffffffff wraps\n", NULL, 1},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_test_message("case %zu", i);
        struct perf_map *map = perf_map_new();
        g_assert_cmpuint(feed(map, cases[i].text).bad_lines, ==, cases[i].bad_lines);
        g_assert_cmpstr(perf_map_find(map, 0x105), ==, cases[i].want_at_0x105);
        perf_map_free(map);
    }
}

static void test_pieces_and_restarts(void)
{
    struct perf_map *map = perf_map_new();
    feed(map, "100 1");
    feed(map, "0 joi");
    feed(map, "ned\n200 10 torn");
    perf_map_restart(map);
    feed(map, "300 10 afresh\n");
    g_assert_cmpstr(perf_map_find(map, 0x10f), ==, "joined");
    g_assert_null(perf_map_find(map, 0x200));
    g_assert_cmpstr(perf_map_find(map, 0x300), ==, "afresh");
    perf_map_free(map);
}

static void test_only_a_name_in_use_is_renamed(void)
{
    struct perf_map *map = perf_map_new();
    g_assert_false(feed(map, "100 10 a\n100 10 b\n").renamed);
    g_assert_cmpstr(perf_map_find(map, 0x100), ==, "b");
    g_assert_false(feed(map, "100 10 b\n110 10 neighbour\n").renamed);
    g_assert_true(feed(map, "108 2 c\n").renamed);
    perf_map_free(map);
}

static void test_against_an_array(void)
{
    enum { SPAN = 256, LONGEST = 40 };
    int newest[SPAN + LONGEST] = {0};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct perf_map *map = perf_map_new();
    for (int number = 1; number <= 300; number++) {
        int start = g_rand_int_range(random, 0, SPAN), size = g_rand_int_range(random, 0, LONGEST);
        g_autofree char *line = g_strdup_printf("%x %x %d\n", start, size, number);
        feed(map, line);
        for (int address = 0; address < SPAN + LONGEST; address++) {
            if (address >= start && address < start + size)
                newest[address] = number;
            const char *name = perf_map_find(map, address);
            g_assert_cmpint(name ? g_ascii_strtoll(name, NULL, 10) : 0, ==, newest[address]);
        }
    }
    perf_map_free(map);
}

static void test_memory_is_bounded(void)
{
    struct perf_map *map = perf_map_new();
    g_autofree char *name = g_strnfill(5000, 'n');
    int count = 0;
    for (bool overflowed = false; !overflowed; count++) {
        g_assert_cmpint(count, <, 20000);
        g_autofree char *line = g_strdup_printf("%x 1 %s\n", count, name);
        overflowed = feed(map, line).overflowed;
    }
    g_assert_null(perf_map_find(map, 0));
    g_assert_cmpuint(strlen(perf_map_find(map, count - 1)), <, 4096);
    perf_map_free(map);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/perf-map/lines", test_lines);
    g_test_add_func("/perf-map/pieces-and-restarts", test_pieces_and_restarts);
    g_test_add_func("/perf-map/only-a-name-in-use-is-renamed", test_only_a_name_in_use_is_renamed);
    g_test_add_func("/perf-map/against-an-array", test_against_an_array);
    g_test_add_func("/perf-map/memory-is-bounded", test_memory_is_bounded);
    return g_test_run();
}
