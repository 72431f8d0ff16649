// The names that a JIT compiler gives its code, in lines of `START SIZE NAME` with hexadecimal
// numbers. The text is untrusted.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct perf_map;

struct perf_map *perf_map_new(void);
void perf_map_free(struct perf_map *map);

// What some text did to a map.
struct perf_map_change {
    size_t bad_lines;
    bool renamed;    // an address that perf_map_find has named may now have another name
    bool overflowed; // the map grew too large to keep, and the older entries are gone
};

// Adds the next piece of the text, which may end within a line. Where entries overlap, the later
// one wins. Takes O(log n) time a line, and adds to `change`.
void perf_map_feed(struct perf_map *map, const char *text, size_t size,
                   struct perf_map_change *change);
// Adds one entry, as a line would. `start` is below `end`. A NULL `name` only removes.
void perf_map_add(struct perf_map *map, uint64_t start, uint64_t end, const char *name,
                  struct perf_map_change *change);
// Drops an unfinished line, as when the text starts again. The entries stay.
void perf_map_restart(struct perf_map *map);

// The name at `address`, valid until the next feed; or NULL.
const char *perf_map_find(struct perf_map *map, uint64_t address);
