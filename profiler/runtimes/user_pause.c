#include "profiler/runtimes/user_pause.h"

#include "profiler/host/files.h"
#include "profiler/notes.h"
#include "profiler/runtimes/lookup.h"

#include <sys/stat.h>

struct wanted {
    const char *option;
    char *library;  // NULL for any
    char *names[2]; // the symbol, as a list; empty if the option was not given
    bool is_found;
    char *refusal; // why it cannot be probed
};

struct user_pause {
    struct wanted wanted[2]; // the pause, then its sync phase
    struct directive directive;
};

static bool parse_wanted(struct wanted *wanted, const char *option, const char *text,
                         GError **error)
{
    wanted->option = option;
    if (!text)
        return true;
    // The first colon ends a library, unless it is part of a C++ or Rust name.
    const char *colon = strchr(text, ':');
    if (colon && colon[1] != ':')
        wanted->library = g_strndup(text, colon - text);
    wanted->names[0] = g_strdup(wanted->library ? colon + 1 : text);
    if (!*wanted->names[0] || (wanted->library && !*wanted->library))
        return stall_fail(error, STALL_ERROR_USAGE, "%s takes [LIBRARY:]SYMBOL, not '%s'", option,
                          text);
    return true;
}

struct user_pause *user_pause_new(const struct profiler_options *options, GError **error)
{
    if (!options->pause) {
        if (options->sync)
            g_set_error(error, STALL_ERROR, STALL_ERROR_USAGE,
                        "--sync names a part of a pause, so it needs --pause too");
        return NULL;
    }
    struct user_pause *user = g_new0(struct user_pause, 1);
    user->directive = (struct directive){DIRECTIVE_PAUSE, .function = user->wanted[0].names,
                                         .sync = user->wanted[1].names};
    if (parse_wanted(&user->wanted[0], "--pause", options->pause, error) &&
        parse_wanted(&user->wanted[1], "--sync", options->sync, error))
        return user;
    user_pause_free(user);
    return NULL;
}

void user_pause_free(struct user_pause *user)
{
    for (int i = 0; user && i < 2; i++) {
        g_free(user->wanted[i].library);
        g_free(user->wanted[i].names[0]);
        g_free(user->wanted[i].refusal);
    }
    g_free(user);
}

GPtrArray *user_pause_paths(const struct user_pause *user)
{
    GPtrArray *paths = g_ptr_array_new();
    for (int i = 0; i < 2; i++) {
        char *library = user->wanted[i].library;
        if (library && (strchr(library, '/') || g_file_test(library, G_FILE_TEST_IS_REGULAR)))
            g_ptr_array_add(paths, library);
    }
    return paths;
}

// libfoo, libfoo.so and foo all mean libfoo.so.1.2, and a path means that very file.
static bool is_library(const char *library, struct binary *binary)
{
    struct stat named, mapped;
    if (!library || g_str_equal(library, binary_path(binary)))
        return true;
    if (host_stat(library, &named) && fstat(binary_fd(binary), &mapped) == 0 &&
        named.st_dev == mapped.st_dev && named.st_ino == mapped.st_ino)
        return true;
    g_autofree char *versioned = g_strconcat(library, ".*", NULL);
    g_autofree char *bare = g_strconcat("lib", library, ".so*", NULL);
    return lookup_file_matches(binary_path(binary),
                               (char *[]){(char *)library, versioned, bare, NULL});
}

static GArray *find_functions(const struct wanted *wanted, struct binary *binary)
{
    if (wanted->names[0] && is_library(wanted->library, binary))
        return lookup_functions(binary, wanted->names[0]);
    return g_array_new(false, false, sizeof(struct binary_symbol));
}

bool user_pause_plan(struct user_pause *user, struct probe_plan *plan, bool can_probe)
{
    bool has_either = false;
    for (int i = 0; i < 2; i++) {
        struct wanted *wanted = &user->wanted[i];
        g_autoptr(GArray) functions = find_functions(wanted, plan->binary);
        g_autoptr(GError) error = NULL;
        if (functions->len == 0)
            continue;
        wanted->is_found = has_either = true;
        if (can_probe && !plan_add_calls(plan, &user->directive, i == 1, functions, &error) &&
            !wanted->refusal)
            wanted->refusal = g_strdup_printf(
                "%s: cannot probe %s in %s: %s; name another function", wanted->option,
                wanted->names[0], binary_path(plan->binary), error->message);
    }
    return has_either;
}

bool user_pause_write_rules(const struct user_pause *user, struct binary *binary,
                            struct writer *writer)
{
    g_autofree char *module = g_path_get_basename(binary_path(binary));
    bool has_pause = false;
    for (int i = 0; i < 2; i++) {
        g_autoptr(GArray) functions = find_functions(&user->wanted[i], binary);
        has_pause |= i == 0 && functions->len;
        for (guint j = 0; j < functions->len; j++) {
            // Of the names at one address, frames get the one that this gives.
            struct binary_symbol function = g_array_index(functions, struct binary_symbol, j);
            binary_function_at(binary, function.address, &function);
            struct frame_rule rule = {"native", i == 0 ? ROLE_PAUSE : ROLE_SYNC,
                                      function.name ? function.name : user->wanted[i].names[0],
                                      module};
            writer_put(writer, TABLE_FRAME_RULE, &rule);
        }
    }
    return has_pause;
}

static bool fail_to_find(const struct wanted *wanted, const GPtrArray *binaries, GError **error)
{
    g_autofree char *near = lookup_near_names(binaries, wanted->names[0]);
    g_autofree char *remedy =
        near ? g_strdup_printf("did you mean %s?", near)
             : g_strdup_printf("it may be inlined or stripped%s",
                               wanted->library ? ""
                                               : "; if a file that is loaded later has it, "
                                                 "write LIBRARY:SYMBOL");
    return stall_fail(error, STALL_ERROR_INPUT, "%s: no function %s in %s%s; %s", wanted->option,
                      wanted->names[0],
                      binaries->len ? binary_path(binaries->pdata[0]) : "the target",
                      wanted->library ? "" : " or its libraries", remedy);
}

bool user_pause_check(const struct user_pause *user, const GPtrArray *binaries, bool expects_more,
                      GError **error)
{
    for (int i = 0; i < 2; i++) {
        const struct wanted *wanted = &user->wanted[i];
        if (wanted->refusal)
            return stall_fail(error, STALL_ERROR_UNSUPPORTED, "%s", wanted->refusal);
        if (!wanted->names[0] || wanted->is_found)
            continue;
        g_autoptr(GPtrArray) searched = g_ptr_array_new();
        for (guint j = 0; j < binaries->len; j++)
            if (is_library(wanted->library, binaries->pdata[j]))
                g_ptr_array_add(searched, binaries->pdata[j]);
        if (wanted->library ? searched->len > 0 : !expects_more)
            return fail_to_find(wanted, searched, error);
    }
    return true;
}

void user_pause_report(const struct user_pause *user, struct writer *writer)
{
    for (int i = 0; i < 2; i++) {
        const struct wanted *wanted = &user->wanted[i];
        if (wanted->refusal)
            writer_add_note(writer, &note_function_refused, 0, NONE, wanted->names[0],
                            NOTE_TEXT("reason", wanted->refusal));
        else if (wanted->names[0] && !wanted->is_found)
            writer_add_note(writer,
                            wanted->library ? &note_function_not_mapped_in_file
                                            : &note_function_not_mapped,
                            0, NONE, wanted->names[0], NOTE_TEXT("option", wanted->option),
                            NOTE_TEXT("file", wanted->library));
    }
}
