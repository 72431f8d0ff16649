#include "schema/dictionary.h"

struct frame_key {
    uint64_t address;
    uint32_t module_id, symbol_id, file_id;
    int32_t line;
};

// Each table maps a key to an id.
struct dictionary {
    struct writer *writer;
    GHashTable *names;  // all that has a name, by a string that begins with the table
    GHashTable *frames; // struct frame_key
    GHashTable *stacks; // by extend_key
    GString *key;
    GPtrArray *stack_keys;
};

static guint mix(uint64_t bits)
{
    return (guint)((bits * UINT64_C(0x9e3779b97f4a7c15)) >> 32);
}

static guint hash_frame(gconstpointer pointer)
{
    const struct frame_key *key = pointer;
    return mix(key->address ^ ((uint64_t)key->module_id << 40) ^ key->symbol_id ^
               ((uint64_t)key->line << 24));
}

static gboolean same_frame(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(struct frame_key)) == 0;
}

struct dictionary *dictionary_new(struct writer *writer)
{
    G_STATIC_ASSERT(sizeof(gpointer) == sizeof(uint64_t));
    struct dictionary *dictionary = g_new0(struct dictionary, 1);
    dictionary->writer = writer;
    dictionary->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    dictionary->frames = g_hash_table_new_full(hash_frame, same_frame, g_free, NULL);
    dictionary->stacks = g_hash_table_new(NULL, NULL);
    dictionary->stack_keys = g_ptr_array_new();
    dictionary->key = g_string_new(NULL);
    return dictionary;
}

void dictionary_free(struct dictionary *dictionary)
{
    if (!dictionary)
        return;
    g_hash_table_unref(dictionary->names);
    g_hash_table_unref(dictionary->frames);
    g_hash_table_unref(dictionary->stacks);
    g_ptr_array_unref(dictionary->stack_keys);
    g_string_free(dictionary->key, true);
    g_free(dictionary);
}

// Finds the id for (table, number, first, second), or gives it one and writes `row`, which begins
// with its id.
static uint32_t intern_named(struct dictionary *dictionary, enum table_id table, uint64_t number,
                             const char *first, const char *second, void *row)
{
    GString *key = g_string_truncate(dictionary->key, 0);
    g_string_append_c(key, (char)table);
    for (; number; number >>= 7)
        g_string_append_c(key, (char)(number | 0x80));
    g_string_append(g_string_append_c(key, '\n'), first);
    g_string_append(g_string_append_c(key, '\n'), second ? second : "");

    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(dictionary->names, key->str));
    if (id)
        return id;
    id = writer_new_id(dictionary->writer, table);
    g_hash_table_insert(dictionary->names, g_strdup(key->str), GUINT_TO_POINTER(id));
    memcpy(row, &id, sizeof id);
    writer_put(dictionary->writer, table, row);
    return id;
}

uint32_t dictionary_module(struct dictionary *dictionary, enum module_kind kind, const char *path,
                           const char *build_id, uint64_t generation)
{
    struct module row = {.kind = kind, .path = path, .build_id = build_id};
    return intern_named(dictionary, TABLE_MODULE, generation * 7 + kind, path, build_id, &row);
}

uint32_t dictionary_symbol(struct dictionary *dictionary, uint32_t module_id, const char *name,
                           const char *raw_name)
{
    if (raw_name && g_str_equal(raw_name, name))
        raw_name = NULL;
    struct symbol row = {.module_id = module_id, .name = name, .raw_name = raw_name};
    return intern_named(dictionary, TABLE_SYMBOL, module_id, name, raw_name, &row);
}

uint32_t dictionary_source_file(struct dictionary *dictionary, const char *path)
{
    struct source_file row = {.path = path};
    return intern_named(dictionary, TABLE_SOURCE_FILE, 0, path, NULL, &row);
}

uint32_t dictionary_outsider(struct dictionary *dictionary, const struct outsider *outsider)
{
    struct outsider row = *outsider;
    return intern_named(dictionary, TABLE_OUTSIDER, (uint64_t)row.pid, row.name, row.cgroup, &row);
}

uint32_t dictionary_resource(struct dictionary *dictionary, enum resource_kind kind,
                             const char *name)
{
    struct resource row = {.kind = kind, .name = name};
    return intern_named(dictionary, TABLE_RESOURCE, kind, "", name, &row);
}

static uint32_t intern_frame(struct dictionary *dictionary, struct frame_key key, bool *is_new)
{
    uint32_t id = GPOINTER_TO_UINT(g_hash_table_lookup(dictionary->frames, &key));
    *is_new = id == 0;
    if (id)
        return id;
    id = writer_new_id(dictionary->writer, TABLE_FRAME);
    g_hash_table_insert(dictionary->frames, g_memdup2(&key, sizeof key), GUINT_TO_POINTER(id));
    writer_put(dictionary->writer, TABLE_FRAME,
               &(struct frame){.id = id, .module_id = key.module_id, .address = key.address});
    return id;
}

uint32_t dictionary_frame(struct dictionary *dictionary, uint32_t module_id, uint64_t address,
                          bool *is_new)
{
    return intern_frame(dictionary, (struct frame_key){address, module_id, 0}, is_new);
}

uint32_t dictionary_source_frame(struct dictionary *dictionary, uint32_t module_id,
                                 uint32_t symbol_id, uint32_t file_id, int line)
{
    bool is_new;
    uint32_t id = intern_frame(dictionary,
                               (struct frame_key){0, module_id, symbol_id, file_id, line}, &is_new);
    if (is_new)
        writer_put(dictionary->writer, TABLE_FRAME_NAME,
                   &(struct frame_name){.frame_id = id,
                                        .symbol_id = symbol_id,
                                        .file_id = file_id,
                                        .line = line > 0 ? line : NONE});
    return id;
}

uint32_t dictionary_named_frame(struct dictionary *dictionary, uint32_t module_id,
                                uint32_t symbol_id)
{
    return dictionary_source_frame(dictionary, module_id, symbol_id, 0, 0);
}

// A stack's key is a 64-bit hash of all its frames, so that a known one takes one look-up and not
// one for each frame. Among a million stacks, the odds that any two share a key are 1 in 30
// million.
static gpointer extend_key(gpointer callers, uint32_t frame_id)
{
    uint64_t bits = ((uintptr_t)callers ^ frame_id) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 29) * UINT64_C(0x94d049bb133111eb);
    return (gpointer)(uintptr_t)(bits ^ bits >> 32);
}

uint32_t dictionary_stack(struct dictionary *dictionary, const uint32_t *frame_ids, size_t count,
                          enum stack_mark mark)
{
    if (dictionary->stack_keys->len <= count)
        g_ptr_array_set_size(dictionary->stack_keys, (gint)count + 1);
    gpointer *keys = dictionary->stack_keys->pdata;
    keys[count] = (gpointer)((uintptr_t)(mark + 1) << 32); // each mark has a tree of its own
    for (size_t i = count; i-- > 0;)
        keys[i] = extend_key(keys[i + 1], frame_ids[i]);

    uint32_t id = 0;
    size_t fresh = 0;
    for (; fresh < count; fresh++) {
        id = GPOINTER_TO_UINT(g_hash_table_lookup(dictionary->stacks, keys[fresh]));
        if (id)
            break;
    }
    while (fresh-- > 0) {
        struct stack row = {writer_new_id(dictionary->writer, TABLE_STACK), id, frame_ids[fresh],
                            mark};
        g_hash_table_insert(dictionary->stacks, keys[fresh], GUINT_TO_POINTER(row.id));
        writer_put(dictionary->writer, TABLE_STACK, &row);
        id = row.id;
    }
    return id;
}

size_t dictionary_size(const struct dictionary *dictionary)
{
    return g_hash_table_size(dictionary->names) + g_hash_table_size(dictionary->frames) +
           g_hash_table_size(dictionary->stacks);
}

void dictionary_forget(struct dictionary *dictionary)
{
    g_hash_table_remove_all(dictionary->names);
    g_hash_table_remove_all(dictionary->frames);
    g_hash_table_remove_all(dictionary->stacks);
}
