#include "profiler/import/perf/perf_stacks.h"

#include "profiler/stacks/names/demangle.h"
#include "schema/dictionary.h"

#include <string.h>

// Past either, what is remembered is forgotten, and written again if it comes again.
#define ENTRIES_REMEMBERED 800000
#define NAME_BYTES_REMEMBERED (12 << 20)
#define KERNEL_START UINT64_C(0xffff800000000000)

struct known_frame {
    uint32_t id;
    bool in_kernel, in_pause;
    const struct runtime *runtime;
};

struct perf_stacks {
    struct writer *writer;
    struct dictionary *dictionary;
    GHashTable *known; // symbol, a byte that says kernel or not, module -> struct known_frame
    size_t name_bytes;
    GString *key;
    GPtrArray *runtimes, *written;

    GArray *frame_ids;
    struct perf_stack stack;
};

struct perf_stacks *perf_stacks_new(struct writer *writer)
{
    struct perf_stacks *stacks = g_new(struct perf_stacks, 1);
    *stacks = (struct perf_stacks){
        .writer = writer,
        .dictionary = dictionary_new(writer),
        .known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .key = g_string_new(NULL),
        .runtimes = runtime_load_all(),
        .written = g_ptr_array_new(),
        .frame_ids = g_array_new(false, false, sizeof(uint32_t)),
    };
    runtime_write_builtin(NULL, writer);
    return stacks;
}

void perf_stacks_free(struct perf_stacks *stacks)
{
    dictionary_free(stacks->dictionary);
    g_hash_table_unref(stacks->known);
    g_string_free(stacks->key, true);
    g_ptr_array_unref(stacks->runtimes);
    g_ptr_array_unref(stacks->written);
    g_array_unref(stacks->frame_ids);
    g_free(stacks);
}

static enum module_kind kind_of(const char *module, uint64_t address)
{
    if (g_str_has_prefix(module, "[kernel") || strstr(module, "vmlinux") ||
        g_str_has_suffix(module, ".ko") || strstr(module, ".ko.") ||
        (address >= KERNEL_START && !g_str_equal(module, "[vsyscall]")))
        return MODULE_KERNEL;
    if (g_str_equal(module, "[vdso]") || g_str_equal(module, "[vsyscall]"))
        return MODULE_VDSO;
    if (g_str_has_suffix(module, ".map") || strstr(module, "jitted-") ||
        g_str_has_prefix(module, "[JIT]"))
        return MODULE_JIT;
    bool is_path = *module && *module != '[' && !g_str_equal(module, "inlined") &&
                   !g_str_equal(module, "unknown");
    return is_path ? MODULE_FILE : MODULE_UNKNOWN;
}

static bool matches_any(char **patterns, const char *text)
{
    for (size_t i = 0; patterns && patterns[i]; i++)
        if (g_pattern_match_simple(patterns[i], text))
            return true;
    return false;
}

static const struct runtime *find_runtime(struct perf_stacks *stacks, const char *symbol,
                                          const char *file)
{
    // A runtime file knows a binary by symbols that no sample lands in.
    static const struct {
        const char *runtime, *prefix;
    } signs[] = {
        {"go", "runtime."}, {"ghc", "stg_"}, {"v8", "v8::internal::"}, {"cpython", "_PyEval_"}};
    const char *name = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
        name = g_str_has_prefix(symbol, signs[i].prefix) ? signs[i].runtime : name;
    for (guint i = 0; i < stacks->runtimes->len; i++) {
        struct runtime *runtime = stacks->runtimes->pdata[i];
        if (g_strcmp0(runtime->name, name) != 0 && !matches_any(runtime->files, file))
            continue;
        if (!g_ptr_array_find(stacks->written, runtime, NULL)) {
            g_ptr_array_add(stacks->written, runtime);
            runtime_write(runtime, stacks->writer);
        }
        return runtime;
    }
    return NULL;
}

static bool is_pause(const struct perf_stacks *stacks, const char *symbol)
{
    for (guint i = 0; i < stacks->runtimes->len; i++) {
        const struct runtime *runtime = stacks->runtimes->pdata[i];
        for (guint j = 0; runtime->roles & ROLE_BIT(ROLE_PAUSE) && j < runtime->rules->len; j++) {
            const struct frame_rule *rule = &g_array_index(runtime->rules, struct frame_rule, j);
            if (rule->role == ROLE_PAUSE && rule->symbol &&
                g_pattern_match_simple(rule->symbol, symbol))
                return true;
        }
    }
    return false;
}

static struct known_frame describe(struct perf_stacks *stacks, const struct perf_frame *frame)
{
    g_autofree char *raw_name =
        g_strndup(frame->symbol.start ? frame->symbol.start : "", frame->symbol.length);
    g_autofree char *module =
        g_strndup(frame->module.start ? frame->module.start : "", frame->module.length);
    enum module_kind kind = kind_of(module, frame->address);
    // The frame rules know the kernel by the name that it has without a vmlinux.
    const char *path = kind == MODULE_KERNEL    ? "[kernel]"
                       : kind == MODULE_UNKNOWN ? "[unknown]"
                                                : module;
    const char *file = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    uint32_t module_id = dictionary_module(stacks->dictionary, kind, path, NULL, 0);

    g_autofree char *name = NULL;
    const char *version = strchr(raw_name, '@');
    bool is_named = *raw_name && !g_str_equal(raw_name, "[unknown]");
    if (!is_named)
        name = *file == '[' ? g_strdup(file) : g_strconcat("[", file, "]", NULL);
    else if (version > raw_name && (version[1] == '@' || g_str_has_prefix(version, "@GLIBC")))
        name = g_strndup(raw_name, version - raw_name);
    else
        name = g_strdup(raw_name);
    // perf leaves what it cannot decode. The names that it has decoded stay as it counts them.
    if (demangle_is_needed(name)) {
        g_autofree char *mangled = name;
        name = demangle(mangled, false);
    }
    uint32_t symbol_id =
        dictionary_symbol(stacks->dictionary, module_id, name, is_named ? raw_name : NULL);
    return (struct known_frame){dictionary_named_frame(stacks->dictionary, module_id, symbol_id),
                                kind == MODULE_KERNEL, is_pause(stacks, name),
                                kind == MODULE_KERNEL ? NULL : find_runtime(stacks, name, file)};
}

static void forget(struct perf_stacks *stacks)
{
    g_hash_table_remove_all(stacks->known);
    dictionary_forget(stacks->dictionary);
    stacks->name_bytes = 0;
}

bool perf_stacks_push(struct perf_stacks *stacks, const struct perf_frame *frame)
{
    enum { ENTRY_BYTES = 120 }; // what a remembered frame takes besides its name
    if (stacks->frame_ids->len == PERF_STACK_LIMIT)
        return false;
    GString *key = g_string_truncate(stacks->key, 0);
    g_string_append_len(key, frame->symbol.start, (gssize)frame->symbol.length);
    g_string_append_c(key, frame->address >= KERNEL_START ? '\r' : '\n');
    g_string_append_len(key, frame->module.start, (gssize)frame->module.length);

    struct known_frame *known = g_hash_table_lookup(stacks->known, key->str);
    if (!known) {
        if (stacks->name_bytes > NAME_BYTES_REMEMBERED)
            forget(stacks);
        known = g_new(struct known_frame, 1);
        *known = describe(stacks, frame);
        g_hash_table_insert(stacks->known, g_strdup(key->str), known);
        stacks->name_bytes += key->len + ENTRY_BYTES;
    }
    g_array_append_val(stacks->frame_ids, known->id);
    stacks->stack.in_kernel |= known->in_kernel;
    stacks->stack.in_pause |= known->in_pause;
    stacks->stack.runtime = known->runtime ? known->runtime : stacks->stack.runtime;
    return true;
}

void perf_stacks_drop(struct perf_stacks *stacks)
{
    g_array_set_size(stacks->frame_ids, 0);
    stacks->stack = (struct perf_stack){0};
}

struct perf_stack perf_stacks_take(struct perf_stacks *stacks)
{
    struct perf_stack stack = stacks->stack;
    stack.id = dictionary_stack(stacks->dictionary, (uint32_t *)stacks->frame_ids->data,
                                stacks->frame_ids->len, STACK_WHOLE);
    perf_stacks_drop(stacks);
    if (dictionary_size(stacks->dictionary) > ENTRIES_REMEMBERED)
        forget(stacks);
    return stack;
}
