#include "profiler/runtimes/probes/plugins.h"

#include "profiler/runtimes/lookup.h"
#include "profiler/stacks/elf/elf_file.h"

#define NAME_LIMIT 32 // from one binary, or one command line
#define CONSTANTS_LIMIT_BYTES (32 << 20)
#define SUFFIX ".so"

static bool parts_words(char byte)
{
    return !byte || strchr(" \t\n=:,;'\"", byte);
}

static void add_names(GPtrArray *names, const char *text, size_t size)
{
    const char *limit = text + size;
    for (const char *end = text;
         names->len < NAME_LIMIT && (end = memmem(end, limit - end, SUFFIX, strlen(SUFFIX)));) {
        const char *start = end;
        while (start > text && !parts_words(start[-1]))
            start--;
        end += strlen(SUFFIX);
        bool is_suffix = end == limit || parts_words(*end) || *end == '.';
        while (end < limit && !parts_words(*end))
            end++;
        if (is_suffix && end - start < PATH_MAX)
            g_ptr_array_add(names, g_strndup(start, end - start));
    }
}

GPtrArray *plugins_named_in(struct binary *binary)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    GElf_Shdr section;
    if (!lookup_imports(binary, "dlopen") ||
        !elf_file_section(binary_elf(binary), ".rodata", &section))
        return names;
    size_t size = MIN(section.sh_size, CONSTANTS_LIMIT_BYTES);
    g_autofree char *constants = g_malloc(size + 1);
    add_names(names, constants, binary_read(binary, section.sh_addr, constants, size));
    return names;
}

static void add_library(GPtrArray *libraries, pid_t pid, const char *name)
{
    g_autofree char *path =
        g_strdup_printf("/proc/%d/%s%s", pid, *name == '/' ? "root" : "cwd/", name);
    struct binary *library = binary_open(path, NULL);
    if (library)
        g_ptr_array_add(libraries, library);
}

GPtrArray *plugins_open(pid_t pid, const struct binary *loader, const GPtrArray *names,
                        const char *line)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(g_free);
    if (line)
        add_names(all, line, strlen(line));
    for (guint i = 0; names && i < names->len; i++)
        g_ptr_array_add(all, g_strdup(names->pdata[i]));

    GPtrArray *libraries = g_ptr_array_new_with_free_func((GDestroyNotify)binary_unref);
    g_autofree char *folder = g_path_get_dirname(binary_path(loader));
    for (guint i = 0; i < all->len; i++) {
        const char *name = all->pdata[i];
        g_autofree char *beside = g_build_filename(folder, name, NULL);
        add_library(libraries, pid, name);
        if (!strchr(name, '/'))
            add_library(libraries, pid, beside);
    }
    return libraries;
}
