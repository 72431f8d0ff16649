#include "profiler/runtimes/runtime.h"

#include "profiler/host/files.h"
#include "schema/embedded.h"

#include <errno.h>
#include <stdio.h>

#define SUFFIX ".runtime"
#define FILE_LIMIT_BYTES (1 << 20)

extern const struct embedded runtime_files[];

static struct runtime *parse_embedded(const struct embedded *file)
{
    g_autoptr(GError) error = NULL;
    struct runtime *runtime = runtime_parse(file->name, file->text, file->size, &error);
    g_assert_no_error(error);
    return runtime;
}

static const struct embedded *find_embedded(const char *name)
{
    g_autofree char *file_name = g_strconcat(name, SUFFIX, NULL);
    for (const struct embedded *file = runtime_files; file->name; file++)
        if (g_str_equal(file->name, file_name))
            return file;
    return NULL;
}

static void fail_to_read(const char *path, int cause, GError **error)
{
    g_autoptr(GString) names = g_string_new("auto, none");
    for (const struct embedded *file = runtime_files; file->name; file++)
        g_string_append_printf(names, ", %.*s", (int)strcspn(file->name, "."), file->name);
    g_set_error(error, STALL_ERROR, STALL_ERROR_INPUT,
                "cannot read the runtime file %s: %s; give a file's path or one of %s", path,
                g_strerror(cause), names->str);
}

struct runtime *runtime_load(const char *name_or_path, GError **error)
{
    const struct embedded *embedded = find_embedded(name_or_path);
    if (embedded)
        return parse_embedded(embedded);

    FILE *file = host_fopen(name_or_path);
    if (!file) {
        fail_to_read(name_or_path, errno, error);
        return NULL;
    }
    g_autofree char *text = g_malloc(FILE_LIMIT_BYTES);
    size_t size = fread(text, 1, FILE_LIMIT_BYTES, file);
    int cause = ferror(file) ? errno : size == FILE_LIMIT_BYTES ? EFBIG : 0;
    fclose(file);
    if (cause) {
        fail_to_read(name_or_path, cause, error);
        return NULL;
    }
    struct runtime *runtime = runtime_parse(name_or_path, text, size, error);
    if (runtime)
        runtime->is_users = true;
    return runtime;
}

GPtrArray *runtime_load_all(void)
{
    GPtrArray *runtimes = g_ptr_array_new_with_free_func((GDestroyNotify)runtime_free);
    for (const struct embedded *file = runtime_files; file->name; file++)
        if (!g_str_equal(file->name, "native" SUFFIX))
            g_ptr_array_add(runtimes, parse_embedded(file));
    return runtimes;
}

void runtime_write(const struct runtime *runtime, struct writer *writer)
{
    for (guint i = 0; i < runtime->rules->len; i++)
        writer_put(writer, TABLE_FRAME_RULE, &g_array_index(runtime->rules, struct frame_rule, i));
    for (guint i = 0; i < runtime->advice->len; i++)
        writer_put(writer, TABLE_ADVICE, &g_array_index(runtime->advice, struct advice, i));
}

void runtime_write_builtin(const char *name, struct writer *writer)
{
    for (const struct embedded *file = runtime_files; file->name; file++) {
        if (file != find_embedded("native") && !(name && file == find_embedded(name)))
            continue;
        g_autoptr(Runtime) runtime = parse_embedded(file);
        runtime_write(runtime, writer);
    }
}
