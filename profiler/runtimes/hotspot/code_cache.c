#include "profiler/runtimes/hotspot/code_cache.h"

#include "profiler/host/remote.h"
#include "profiler/runtimes/code_tree.h"
#include "profiler/runtimes/hotspot/machine.h"
#include "profiler/runtimes/hotspot/scopes.h"

// Code that was running is not freed before a collection or a sweep has found it out of use.
#define TRUST_NS (250 * NS_PER_MS)
#define HEAP_LIMIT 8
#define FREE_SEGMENT 0xff
#define WINDOW_SEGMENTS 1024
#define BLOB_BYTES_LIMIT (16 << 20)
#define FRAME_WORDS_LIMIT (1 << 20)
#define NAME_BYTES 96

struct heap {
    uint64_t low, high, segments;
    unsigned shift;
};

struct known_blob {
    struct blob public;
    struct scopes scopes;
    uint64_t name, compile_id; // these and its end tell it from a successor
    int64_t checked_ns;
    bool is_gone;
};

struct code_cache {
    const struct vm_layout *layout;
    struct methods *methods;
    struct heap heaps[HEAP_LIMIT];
    size_t heap_count;
    GTree *blobs;       // a code tree of the struct known_blob that are not gone
    GHashTable *places; // by place_key
    GPtrArray *all_blobs, *all_places;
};

static void blob_free(void *blob)
{
    source_function_clear(&((struct blob *)blob)->function);
    g_free(blob);
}

struct code_cache *code_cache_new(const struct vm_layout *layout, struct methods *methods)
{
    struct code_cache cache = {layout,
                               methods,
                               .blobs = g_tree_new_full(code_tree_compare, NULL, NULL, NULL),
                               .places = g_hash_table_new(NULL, NULL),
                               .all_blobs = g_ptr_array_new_with_free_func(blob_free),
                               .all_places = g_ptr_array_new_with_free_func(g_free)};
    return g_memdup2(&cache, sizeof cache);
}

void code_cache_free(struct code_cache *cache)
{
    if (!cache)
        return;
    g_tree_unref(cache->blobs);
    g_hash_table_unref(cache->places);
    g_ptr_array_unref(cache->all_blobs);
    g_ptr_array_unref(cache->all_places);
    g_free(cache);
}

size_t code_cache_count(const struct code_cache *cache)
{
    return cache->all_blobs->len + cache->all_places->len;
}

// They are all reserved before any code runs in one.
static void read_heaps(struct code_cache *cache)
{
    const struct vm_layout *layout = cache->layout;
    const struct vm_field pointer = {0, sizeof(uint64_t)};
    uint64_t array = vm_read(layout, layout->heaps, pointer);
    uint64_t items = vm_read(layout, array, layout->array_data);
    size_t count = CLAMP(vm_read(layout, array, layout->array_length), 0, HEAP_LIMIT);
    for (size_t i = 0; i < count; i++) {
        uint64_t heap = vm_read(layout, items + i * sizeof heap, pointer);
        uint64_t memory = heap + layout->heap_memory.offset;
        cache->heaps[i] = (struct heap){
            vm_read(layout, memory, layout->space_low), vm_read(layout, memory, layout->space_high),
            vm_read(layout, heap + layout->heap_segments.offset, layout->space_low),
            vm_read(layout, heap, layout->heap_shift) & 31};
    }
    cache->heap_count = count;
}

static const struct heap *heap_at(struct code_cache *cache, uint64_t pc)
{
    if (cache->heap_count == 0)
        read_heaps(cache);
    for (size_t i = 0; i < cache->heap_count; i++)
        if (pc >= cache->heaps[i].low && pc < cache->heaps[i].high)
            return &cache->heaps[i];
    return NULL;
}

bool code_cache_holds(struct code_cache *cache, uint64_t pc)
{
    return heap_at(cache, pc);
}

// A byte for each segment says how far to go back towards the first of its block. 0 if it is free.
static uint64_t find_header(const struct code_cache *cache, const struct heap *heap, uint64_t pc)
{
    uint64_t segment = (pc - heap->low) >> heap->shift, first = UINT64_MAX;
    uint8_t window[WINDOW_SEGMENTS] = {0};
    for (uint64_t gone = 0; gone << heap->shift < BLOB_BYTES_LIMIT;) {
        if (gone == 0 || segment < first) {
            first = segment - MIN(segment, WINDOW_SEGMENTS - 1);
            if (!remote_read_memory(cache->layout->pid, heap->segments + first, window,
                                    segment - first + 1))
                return 0;
        }
        uint8_t hop = window[segment - first];
        if (hop == 0)
            return heap->low + (segment << heap->shift) + cache->layout->block_bytes;
        if (hop == FREE_SEGMENT || hop > segment)
            return 0;
        segment -= hop;
        gone += hop;
    }
    return 0;
}

// Up to JDK 22 these are addresses, and later offsets. Each version lacks one of the two.
static void describe_method(const struct vm_layout *layout, const uint8_t *header,
                            struct known_blob *known)
{
    struct blob *blob = &known->public;
    uint64_t base = layout->blob_code.bytes ? 0 : blob->start;
    uint64_t code =
        base + vm_value(header, layout->blob_code) + vm_value(header, layout->blob_code_offset);
    blob->entry = (base ? code : 0) + vm_value(header, layout->verified_entry) +
                  vm_value(header, layout->verified_entry_offset);
    blob->frame_complete = code + vm_value(header, layout->blob_frame_complete);
    blob->deopts[0] =
        base + vm_value(header, layout->deopt) + vm_value(header, layout->deopt_offset);
    blob->deopts[1] = base + vm_value(header, layout->handle_deopt) +
                      vm_value(header, layout->handle_deopt_offset);
    blob->original_pc = vm_value(header, layout->original_pc);
    known->scopes = scopes_locate(layout, header, blob->start, code);
    known->compile_id = vm_value(header, layout->compile_id);
}

static struct known_blob *read_blob(struct code_cache *cache, uint64_t pc)
{
    const struct vm_layout *layout = cache->layout;
    const struct heap *heap = heap_at(cache, pc);
    uint64_t start = heap ? find_header(cache, heap, pc) : 0;
    uint8_t header[VM_OBJECT_BYTES] = {0};
    if (!start || !remote_copy(layout->pid, start, header, sizeof header))
        return NULL;
    uint64_t size = vm_value(header, layout->blob_size);
    int64_t frame_words = vm_value(header, layout->blob_frame_words);
    struct known_blob known = {{start, start + size}, .name = vm_value(header, layout->blob_name)};
    char name[NAME_BYTES];
    name[remote_copy(layout->pid, known.name, name, sizeof name - 1)] = '\0';
    if (size > BLOB_BYTES_LIMIT || pc < start || pc >= known.public.end || !*name ||
        frame_words > FRAME_WORDS_LIMIT)
        return NULL;
    known.public.frame_bytes = MAX(frame_words, 0) * (int64_t)sizeof(uint64_t);
    known.public.function = (struct source_function){"[jvm]", g_strdup(name)};
    known.public.kind = g_str_has_suffix(name, "nmethod")  ? BLOB_METHOD
                        : g_str_equal(name, "Interpreter") ? BLOB_INTERPRETER
                                                           : BLOB_STUB;
    if (known.public.kind == BLOB_METHOD)
        describe_method(layout, header, &known);
    struct known_blob *blob = g_memdup2(&known, sizeof known);
    g_ptr_array_add(cache->all_blobs, blob);
    return blob;
}

static void retire(struct code_cache *cache, struct known_blob *blob)
{
    blob->is_gone = true;
    g_tree_remove(cache->blobs, blob);
}

// What was known of a process that has gone stays true.
static bool is_still_there(struct code_cache *cache, struct known_blob *blob, int64_t time_ns)
{
    const struct vm_layout *layout = cache->layout;
    uint8_t header[VM_OBJECT_BYTES] = {0};
    if (!blob->is_gone && blob->checked_ns != time_ns &&
        remote_copy(layout->pid, blob->public.start, header, sizeof header) &&
        ((uint64_t)vm_value(header, layout->blob_name) != blob->name ||
         blob->public.start + vm_value(header, layout->blob_size) != blob->public.end ||
         (blob->public.kind == BLOB_METHOD &&
          (uint64_t)vm_value(header, layout->compile_id) != blob->compile_id)))
        retire(cache, blob);
    blob->checked_ns = time_ns;
    return !blob->is_gone;
}

static struct known_blob *find_blob(struct code_cache *cache, uint64_t pc, int64_t time_ns)
{
    struct known_blob *blob = code_tree_find(cache->blobs, pc, pc + 1);
    if (blob && is_still_there(cache, blob, time_ns))
        return blob;
    if (!(blob = read_blob(cache, pc)))
        return NULL;
    for (struct known_blob *old;
         (old = code_tree_find(cache->blobs, blob->public.start, blob->public.end));)
        retire(cache, old);
    blob->checked_ns = time_ns;
    g_tree_insert(cache->blobs, blob, NULL);
    return blob;
}

static struct place *read_place(struct code_cache *cache, struct known_blob *blob, uint64_t pc,
                                bool is_return, int64_t time_ns)
{
    struct source_frame frames[SCOPE_LIMIT];
    size_t count = blob->public.kind == BLOB_METHOD
                       ? scopes_read(&blob->scopes, cache->methods, pc, is_return, time_ns, frames)
                       : 0;
    struct place *place = g_malloc(sizeof *place + count * sizeof *frames);
    *place = (struct place){&blob->public, .count = count};
    memcpy(place->frames, frames, count * sizeof *frames);
    if (is_return)
        place->follows_call = machine_follows_call(cache->layout->pid, pc);
    else if (blob->public.kind == BLOB_METHOD)
        machine_measure_frame(cache->layout->pid, pc, place);
    g_ptr_array_add(cache->all_places, place);
    return place;
}

const struct place *code_cache_find(struct code_cache *cache, uint64_t pc, bool is_return,
                                    int64_t time_ns)
{
    void *key = GSIZE_TO_POINTER(pc << 1 | is_return);
    struct place *place = g_hash_table_lookup(cache->places, key);
    struct known_blob *blob = place ? (struct known_blob *)place->blob : NULL;
    if (blob && !blob->is_gone &&
        (time_ns - blob->checked_ns < TRUST_NS || is_still_there(cache, blob, time_ns)))
        return place;
    if (!(blob = find_blob(cache, pc, time_ns)))
        return NULL;
    place = read_place(cache, blob, pc, is_return, time_ns);
    g_hash_table_insert(cache->places, key, place);
    return place;
}
