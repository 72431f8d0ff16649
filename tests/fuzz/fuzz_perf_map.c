// The input is a perf map. It gives the same names whether it comes whole or in pieces.
#include "profiler/stacks/names/perf_map.h"

#include <glib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    struct perf_map *whole = perf_map_new(), *pieced = perf_map_new();
    struct perf_map_change at_once = {0}, in_turn = {0};
    perf_map_feed(whole, text, size, &at_once);
    for (size_t at = 0, step; at < size; at += step) {
        step = MIN(size - at, 1 + data[at] % 16U);
        perf_map_feed(pieced, text + at, step, &in_turn);
        perf_map_find(pieced, data[at]); // so that later lines rename something
    }
    g_assert_cmpuint(at_once.bad_lines, ==, in_turn.bad_lines);
    g_assert_false(at_once.renamed);

    g_autofree char *copy = g_strndup(text, size);
    for (const char *line = copy; line; line = strchr(line + (*line != '\0'), '\n')) {
        uint64_t start = g_ascii_strtoull(line, NULL, 16);
        for (uint64_t step = 0; step < 3; step++)
            g_assert_cmpstr(perf_map_find(whole, start - 1 + step), ==,
                            perf_map_find(pieced, start - 1 + step));
    }
    perf_map_free(whole);
    perf_map_free(pieced);
    return 0;
}
