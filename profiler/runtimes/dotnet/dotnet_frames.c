// Names .NET's precompiled methods, which its perf map leaves out, from the assemblies that hold
// them.
#include "profiler/runtimes/client.h"
#include "profiler/runtimes/dotnet/ready_to_run.h"
#include "profiler/stacks/proc_maps.h"

#define ASSEMBLY_LIMIT 1024 // after that it starts afresh

struct assembly {
    uint64_t base;
    struct ready_to_run *code; // may be NULL
    GHashTable *functions;     // struct source_function, by method; NULL for one that has no name
};

struct dotnet {
    pid_t pid;
    GHashTable *assemblies; // by the start of their code
};

static void function_free(void *function)
{
    if (function)
        source_function_clear(function);
    g_free(function);
}

static void assembly_free(void *data)
{
    struct assembly *assembly = data;
    ready_to_run_free(assembly->code);
    g_hash_table_unref(assembly->functions);
    g_free(assembly);
}

static void *dotnet_open(pid_t pid, const GArray *symbols G_GNUC_UNUSED)
{
    const struct dotnet self = {pid, g_hash_table_new_full(NULL, NULL, NULL, assembly_free)};
    return g_memdup2(&self, sizeof self);
}

static void dotnet_free(void *self)
{
    g_hash_table_unref(((struct dotnet *)self)->assemblies);
    g_free(self);
}

// Its other methods have names all the same.
static const char *dotnet_obstacle(const void *self G_GNUC_UNUSED)
{
    return NULL;
}

// Whether the header at `base` has a section that puts the file's bytes where `code` has them. The
// first section is mapped from the file's start too.
static bool holds_code_of(pid_t pid, uint64_t base, const struct mapping *code)
{
    enum { PE_AT = 0x3c, SECTION_BYTES = 40, SECTION_LIMIT = 16 };
    const struct image image = {pid, base};
    uint64_t header = image_number(&image, PE_AT, 4);
    uint64_t at = header + 24 + image_number(&image, header + 20, 2);
    for (uint64_t count = MIN(image_number(&image, header + 6, 2), SECTION_LIMIT); count-- > 0;
         at += SECTION_BYTES)
        if (base + image_number(&image, at + 12, 4) - image_number(&image, at + 20, 4) ==
                code->start - code->file_offset &&
            image_number(&image, at + 36, 4) & 0x20000000) // it is executable
            return true;
    return false;
}

// 0 if it is not found.
static uint64_t find_base(pid_t pid, const struct mapping *code)
{
    g_autoptr(GArray) listed = proc_maps_list(&pid);
    uint64_t base = 0;
    for (guint i = 0; i < listed->len; i++) {
        const struct listed_mapping *other = &g_array_index(listed, struct listed_mapping, i);
        if (other->mapping.start < code->start && other->mapping.file_offset == 0 &&
            g_str_has_prefix(other->mapping.path, code->path) &&
            image_number(&(struct image){pid, other->mapping.start}, 0, 2) == ('M' | 'Z' << 8) &&
            holds_code_of(pid, other->mapping.start, code))
            base = other->mapping.start;
    }
    return base;
}

static struct assembly *assembly_of(struct dotnet *self, const struct mapping *mapping)
{
    void *key = GSIZE_TO_POINTER(mapping->start ^ mapping->inode << 47);
    struct assembly *assembly = g_hash_table_lookup(self->assemblies, key);
    if (assembly)
        return assembly;
    uint64_t base = find_base(self->pid, mapping);
    assembly = g_new(struct assembly, 1);
    *assembly =
        (struct assembly){base, base ? ready_to_run_read((struct image){self->pid, base}) : NULL,
                          g_hash_table_new_full(NULL, NULL, NULL, function_free)};
    g_hash_table_insert(self->assemblies, key, assembly);
    return assembly;
}

// It is spelt as in the perf map, but for its signature.
static struct source_function *function_of(struct dotnet *self, const struct trace_frame *frame)
{
    struct assembly *assembly = assembly_of(self, frame->mapping);
    uint32_t method =
        assembly->code
            ? ready_to_run_method(assembly->code, frame->pc - frame->is_return - assembly->base)
            : 0;
    void *function = NULL;
    if (!method || g_hash_table_lookup_extended(assembly->functions, GUINT_TO_POINTER(method), NULL,
                                                &function))
        return function;
    g_autofree char *name = metadata_method_name(ready_to_run_metadata(assembly->code), method);
    g_autofree char *file = g_path_get_basename(frame->mapping->path);
    file[strlen(file) - strlen(".dll")] = '\0';
    if (name)
        function =
            g_memdup2(&(struct source_function){"[jit]", g_strdup_printf("[%s] %s", file, name)},
                      sizeof(struct source_function));
    g_hash_table_insert(assembly->functions, GUINT_TO_POINTER(method), function);
    return function;
}

static void dotnet_translate(void *data, struct translation *translation)
{
    struct dotnet *self = data;
    if (g_hash_table_size(self->assemblies) > ASSEMBLY_LIMIT)
        g_hash_table_remove_all(self->assemblies);
    for (size_t i = 0; i < translation->count; i++) {
        const struct mapping *mapping = translation->frames[i].mapping;
        struct source_function *function =
            mapping && !mapping->binary && g_str_has_suffix(mapping->path, ".dll")
                ? function_of(self, &translation->frames[i])
                : NULL;
        if (function)
            translation_add(translation, function, 0);
        else
            translation_keep(translation, i);
    }
}

const struct frame_reader dotnet_reader = {(const char *const[]){NULL},
                                           dotnet_open,
                                           NULL,
                                           dotnet_translate,
                                           dotnet_obstacle,
                                           dotnet_free,
                                           .needs_map = true};
