#include "profiler/target/process_name.h"

#include "profiler/host/files.h"
#include "profiler/host/remote.h"

#include <fnmatch.h>

#define COMM_BYTES 15

// Not GLib's patterns, which need UTF-8: a name may even be cut inside a character.
static bool matches(const char *pattern, size_t pattern_bytes, const char *name)
{
    g_autoptr(GString) escaped = g_string_new_len(pattern, (gssize)pattern_bytes);
    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "[", "\\[", 0);
    return fnmatch(escaped->str, name, 0) == 0;
}

static bool any_matches(char *const *patterns, const char *name)
{
    for (; *patterns; patterns++)
        if (matches(*patterns, strlen(*patterns), name))
            return true;
    return false;
}

bool process_name_may_match(char *const *patterns, const char *comm)
{
    return strlen(comm) == COMM_BYTES || any_matches(patterns, comm);
}

// The last part of `path`, if the kernel would cut that to `comm`; else NULL.
static const char *whole_name(const char *path, const char *comm)
{
    const char *name = path && strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    return name && g_str_has_prefix(name, comm) ? name : NULL;
}

static char *program_of(pid_t pid)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    char *path = host_read_link(link);
    if (path && g_str_has_suffix(path, " (deleted)"))
        path[strlen(path) - strlen(" (deleted)")] = '\0';
    return path;
}

bool process_name_matches(char *const *patterns, pid_t pid, const char *comm)
{
    if (any_matches(patterns, comm))
        return true;
    if (strlen(comm) < COMM_BYTES)
        return false;

    // It may have been run through a link, or have rewritten its command line. A script's name
    // follows that of its interpreter.
    g_autofree char *path = program_of(pid);
    g_auto(GStrv) words = remote_words(pid, "cmdline");
    const char *program = whole_name(path, comm), *called = NULL;
    for (char **word = words; !called && word && *word; word++)
        called = whole_name(*word, comm);
    if (program || called)
        return (program && any_matches(patterns, program)) ||
               (called && any_matches(patterns, called));

    // It named itself, and the rest is lost. What there is must be spelt out.
    for (; *patterns; patterns++)
        if (strcspn(*patterns, "*") >= COMM_BYTES && matches(*patterns, COMM_BYTES, comm))
            return true;
    return false;
}
