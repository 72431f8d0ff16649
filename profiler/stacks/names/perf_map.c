#include "profiler/stacks/names/perf_map.h"

#include "profiler/stacks/by_address.h"

#define LINE_BYTES_LIMIT 4096 // the rest of a longer name is dropped
#define MAP_BYTES_LIMIT (64 << 20)
#define NODE_BYTES 64 // what the tree and malloc add to an entry

struct entry {
    uint64_t start, end;
    bool was_found;
    char name[];
};

struct perf_map {
    GTree *entries; // disjoint; each is its own key
    size_t bytes;
    GString *line;
};

static int compare_starts(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    return by_address_compare(left, right);
}

struct perf_map *perf_map_new(void)
{
    struct perf_map *map = g_new0(struct perf_map, 1);
    map->entries = g_tree_new_full(compare_starts, NULL, g_free, NULL);
    map->line = g_string_new(NULL);
    return map;
}

void perf_map_free(struct perf_map *map)
{
    if (!map)
        return;
    g_tree_unref(map->entries);
    g_string_free(map->line, true);
    g_free(map);
}

// The last entry that starts at or before `address`, or NULL.
static struct entry *entry_from(const struct perf_map *map, uint64_t address)
{
    GTreeNode *after = g_tree_upper_bound(map->entries, &address);
    GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(map->entries);
    return node ? g_tree_node_key(node) : NULL;
}

static size_t entry_bytes(const char *name)
{
    return sizeof(struct entry) + strlen(name) + 1;
}

static void insert(struct perf_map *map, uint64_t start, uint64_t end, const char *name,
                   bool was_found)
{
    struct entry *entry = g_malloc(entry_bytes(name));
    *entry = (struct entry){start, end, was_found};
    memcpy(entry->name, name, strlen(name) + 1);
    g_tree_insert(map->entries, entry, NULL);
    map->bytes += entry_bytes(name) + NODE_BYTES;
}

// What an older entry has outside the new one stays its own.
void perf_map_add(struct perf_map *map, uint64_t start, uint64_t end, const char *name,
                  struct perf_map_change *change)
{
    if (map->bytes > MAP_BYTES_LIMIT) {
        g_tree_remove_all(map->entries);
        map->bytes = 0;
        change->renamed = change->overflowed = true;
    }
    bool was_found = false;
    for (struct entry *old; (old = entry_from(map, end - 1)) && old->end > start;) {
        if (old->was_found && g_strcmp0(old->name, name) == 0)
            was_found = true;
        else if (old->was_found)
            change->renamed = true;
        if (old->end > end)
            insert(map, end, old->end, old->name, old->was_found);
        if (old->start < start) {
            old->end = start;
        } else {
            map->bytes -= entry_bytes(old->name) + NODE_BYTES;
            g_tree_remove(map->entries, old);
        }
    }
    if (name)
        insert(map, start, end, name, was_found);
}

// Reads a number, with or without 0x, and the blanks after it.
static bool parse_number(char **at, uint64_t *number)
{
    if (!g_ascii_isxdigit(**at))
        return false;
    *number = g_ascii_strtoull(*at, at, 16);
    size_t blanks = strspn(*at, " \t");
    *at += blanks;
    return blanks > 0;
}

static void add_line(struct perf_map *map, struct perf_map_change *change)
{
    bool has_nul = strlen(map->line->str) < map->line->len;
    char *at = g_strchug(map->line->str);
    if (!*at && !has_nul)
        return;
    uint64_t start, size;
    if (has_nul || !parse_number(&at, &start) || !parse_number(&at, &size) ||
        size >= UINT64_MAX - start)
        change->bad_lines++;
    else if (size > 0 && *g_strchomp(at))
        perf_map_add(map, start, start + size, at, change);
}

void perf_map_feed(struct perf_map *map, const char *text, size_t size,
                   struct perf_map_change *change)
{
    while (size > 0) {
        const char *newline = memchr(text, '\n', size);
        size_t length = newline ? (size_t)(newline - text) : size;
        g_string_append_len(map->line, text, MIN(length, LINE_BYTES_LIMIT - map->line->len));
        if (!newline)
            return;
        add_line(map, change);
        perf_map_restart(map);
        text += length + 1;
        size -= length + 1;
    }
}

void perf_map_restart(struct perf_map *map)
{
    g_string_truncate(map->line, 0);
}

const char *perf_map_find(struct perf_map *map, uint64_t address)
{
    struct entry *entry = entry_from(map, address);
    if (!entry || address >= entry->end)
        return NULL;
    entry->was_found = true;
    return entry->name;
}
