#include "profiler/runtimes/forecast.h"

#include "profiler/host/files.h"
#include "profiler/host/launch.h"
#include "profiler/runtimes/lookup.h"
#include "profiler/stacks/elf/elf_file.h"

#include <unistd.h>

#define PROGRAM_LIMIT 12
#define WORD_LIMIT 200

static char *const wrappers[] = {
    "sh",   "bash",    "dash",    "zsh",     "ksh",     "env",   "exec",   "nice",   "ionice",
    "chrt", "taskset", "numactl", "timeout", "time",    "nohup", "setsid", "stdbuf", "setarch",
    "sudo", "runuser", "setpriv", "unshare", "prlimit", "flock", NULL,
};

struct search {
    struct forecast *forecast;
    const GPtrArray *runtimes;
    GHashTable *seen; // real paths
    unsigned programs;
};

static void add_words(struct search *search, const char *line);

// The real path, if this is the first that we hear of the file.
static const char *first_sight(struct search *search, const char *path)
{
    char *real_path = realpath(path, NULL);
    if (real_path && !g_hash_table_contains(search->seen, real_path)) {
        g_hash_table_add(search->seen, real_path);
        return real_path;
    }
    g_free(real_path);
    return NULL;
}

static struct binary *add_binary(struct search *search, const char *real_path)
{
    struct binary *binary = real_path ? binary_open(real_path, NULL) : NULL;
    if (binary)
        g_ptr_array_add(search->forecast->binaries, binary);
    return binary;
}

// The dynamic linker knows where it will look. With --list it runs none of the program's code.
static void add_libraries(struct search *search, struct binary *program)
{
    GElf_Shdr section;
    char linker[PATH_MAX] = "";
    if (elf_file_section(binary_elf(program), ".interp", &section))
        binary_read(program, section.sh_addr, linker, MIN(section.sh_size, sizeof linker - 1));
    // A word on a command line may never be run, so it does not get to choose what we run.
    if (!g_pattern_match_simple("/lib*/ld-*.so*", linker) || strstr(linker, ".."))
        return;
    char *argv[] = {linker, "--list", (char *)binary_path(program), NULL};
    g_autofree char *listing = NULL;
    if (!g_spawn_sync(NULL, argv, NULL, G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &listing, NULL,
                      NULL, NULL))
        return;
    // A line reads "libc.so.6 => /lib/libc.so.6 (0x7f...)", or has the path alone.
    g_auto(GStrv) lines = g_strsplit(listing, "\n", -1);
    for (char **line = lines; *line; line++) {
        char *arrow = strstr(*line, " => "), *address = g_strrstr(*line, " (0x");
        if (!address || (arrow && address < arrow + strlen(" => ")))
            continue;
        *address = '\0';
        add_binary(search, first_sight(search, arrow ? arrow + strlen(" => ") : g_strchug(*line)));
    }
}

static void add_loaded(struct search *search, const char *launcher, const struct runtime *runtime)
{
    g_autofree char *folder = g_path_get_dirname(launcher);
    for (char **load = runtime->loads; load && *load; load++) {
        g_autofree char *pattern = g_build_filename(folder, *load, NULL);
        g_auto(GStrv) found = host_glob(pattern);
        for (char **path = found; *path; path++)
            add_binary(search, first_sight(search, *path));
    }
}

static void add_interpreter(struct search *search, const char *script)
{
    char head[256] = "";
    int fd = file_open(-1, script);
    bool has_line = fd >= 0 && read(fd, head, sizeof head - 1) > 2 && g_str_has_prefix(head, "#!");
    file_close(fd);
    search->forecast->runs_script = true;
    head[strcspn(head, "\n")] = '\0';
    if (has_line)
        add_words(search, head + 2);
}

static void add_program(struct search *search, const char *path)
{
    const char *real_path = search->programs < PROGRAM_LIMIT ? first_sight(search, path) : NULL;
    if (!real_path)
        return;
    search->programs++;
    struct binary *binary = add_binary(search, real_path);
    if (binary)
        add_libraries(search, binary);
    else
        add_interpreter(search, real_path);
    for (guint i = 0; i < search->runtimes->len; i++) {
        const struct runtime *runtime = search->runtimes->pdata[i];
        if (lookup_file_matches(real_path, runtime->launchers))
            add_loaded(search, real_path, runtime);
    }
}

// A wrapper's word may be a setting. One that preloads libraries has a list of paths.
static void add_preloaded(struct search *search, const char *line)
{
    const char *setting = strstr(line, "LD_PRELOAD=");
    g_auto(GStrv) paths =
        g_strsplit_set(setting ? setting + strlen("LD_PRELOAD=") : "", ": ;'\"", WORD_LIMIT);
    for (char **path = paths; *path; path++)
        if (strchr(*path, '/') && strstr(*path, ".so"))
            add_binary(search, first_sight(search, *path));
}

static void add_words(struct search *search, const char *line)
{
    add_preloaded(search, line);
    g_auto(GStrv) words = g_strsplit_set(line, " \t\n;&|()<>'\"`", WORD_LIMIT);
    for (char **word = words; *word; word++) {
        g_autofree char *path = **word ? launch_find(*word, NULL) : NULL;
        if (path)
            add_program(search, path);
        // A shell reads a script that is not executable.
        search->forecast->runs_script |= g_str_has_suffix(*word, ".sh");
    }
}

void forecast_init(struct forecast *forecast, const char *path, char **command,
                   const GPtrArray *runtimes)
{
    *forecast = (struct forecast){g_ptr_array_new_with_free_func((GDestroyNotify)binary_unref)};
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct search search = {forecast, runtimes, seen};
    add_program(&search, path);
    if (!lookup_file_matches(path, wrappers))
        return;
    for (int i = 1; i < WORD_LIMIT && command[i]; i++) {
        g_autofree char *whole = launch_find(command[i], NULL);
        if (whole)
            add_program(&search, whole);
        else
            add_words(&search, command[i]);
    }
}

void forecast_clear(struct forecast *forecast)
{
    g_clear_pointer(&forecast->binaries, g_ptr_array_unref);
}
