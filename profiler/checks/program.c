#include "profiler/checks/program.h"

#include "profiler/checks/check_list.h"
#include "profiler/host/files.h"
#include "profiler/host/map_file.h"
#include "profiler/runtimes/lookup.h"
#include "profiler/runtimes/probes/plan.h"
#include "profiler/stacks/files.h"
#include "profiler/stacks/proc_maps.h"

#include <gelf.h>

// A program with less code than this, whose runtime is a library, does nothing but start that.
#define LAUNCHER_BYTES (256 << 10)

struct program {
    pid_t tid;
    const char *path; // as /proc gives it, perhaps with " (deleted)"; may be NULL
    struct files *files;
    GPtrArray *codes;              // struct code
    const struct code *executable; // one of them, or NULL
    uint64_t executable_bytes;
    const struct runtime *runtime; // NULL if none is recognised
    const struct code *runtime_code;
};

static void open_mapping(const struct mapping *mapping, void *data)
{
    struct program *program = data;
    struct code *code =
        mapping->inode ? files_open(program->files, mapping, program->tid, NULL, 0) : NULL;
    if (!code)
        return;
    g_ptr_array_add(program->codes, code);
    if (program->path && g_str_has_prefix(program->path, code->path)) {
        program->executable = code;
        program->executable_bytes += mapping->end - mapping->start;
    }
}

static void find_runtime(struct program *program, const GPtrArray *runtimes)
{
    for (guint i = 0; i < program->codes->len; i++) {
        const struct code *code = program->codes->pdata[i];
        for (guint n = 0; code->binary && n < runtimes->len; n++)
            if (lookup_is_runtime(code->binary, runtimes->pdata[n])) {
                program->runtime = runtimes->pdata[n];
                program->runtime_code = code;
                return;
            }
    }
}

static bool is_launcher(const struct program *program)
{
    return program->runtime && program->runtime_code != program->executable &&
           program->executable_bytes < LAUNCHER_BYTES;
}

// Every program has an entry function, which only a stripped one cannot name.
static bool is_stripped(struct binary *binary)
{
    GElf_Ehdr header;
    struct binary_symbol entry;
    return gelf_getehdr(binary_elf(binary), &header) &&
           !(binary_function_at(binary, header.e_entry, &entry) && entry.name);
}

// The first file that could not be opened, or NULL. What is read of it from memory has no symbol
// table.
static const struct code *find_unreadable(const struct program *program)
{
    for (guint i = 0; i < program->codes->len; i++) {
        const struct code *code = program->codes->pdata[i];
        if (!code->binary || binary_fd(code->binary) < 0)
            return code;
    }
    return NULL;
}

static void check_names(GArray *checks, const struct program *program)
{
    const struct code *unreadable = find_unreadable(program), *executable = program->executable;
    g_autofree char *remedy = REMEDY_FOR_CAPABILITY(SYS_PTRACE);
    if (program->codes->len == 0)
        check_failed(checks, "names", CHECK_LIMITED, remedy,
                     "Its mappings cannot be read, so its code would have no names.");
    else if (unreadable)
        check_failed(checks, "names", CHECK_LIMITED,
                     "Use sudo, which can read a file that is private, deleted or replaced.",
                     "%s cannot be read, so its code may have no names.", unreadable->path);
    else if (!executable || is_launcher(program))
        check_passed(checks, "names", "Its binaries can be read.");
    else if (is_stripped(executable->binary))
        check_failed(checks, "names", CHECK_LIMITED,
                     "Install its debug symbols under /usr/lib/debug, or set DEBUGINFOD_URLS.",
                     "%s is stripped, so its functions would be shown by address.",
                     executable->path);
    else
        check_passed(checks, "names", "Its binaries can be read, and the program has symbols.");
}

static void check_pauses(GArray *checks, const struct runtime *runtime,
                         const struct probe_plan *plan)
{
    bool samples_collections = false;
    for (guint i = 0; i < runtime->rules->len; i++)
        samples_collections |=
            g_array_index(runtime->rules, struct frame_rule, i).role == ROLE_LOCAL_GC;

    if (plan_find(plan, DIRECTIVE_PAUSE))
        check_passed(checks, "runtime", "It runs %s, whose pauses are timed wherever probes work.",
                     runtime->name);
    else if (runtime->protocol == PROTOCOL_EVENTPIPE)
        check_passed(checks, "runtime", "It runs %s, which record will ask for its pauses.",
                     runtime->name);
    else if (samples_collections)
        check_passed(checks, "runtime", "It runs %s, whose collections are sampled.",
                     runtime->name);
    else
        check_failed(checks, "runtime", CHECK_LIMITED,
                     runtime->unknown ? runtime->unknown : "Install the runtime's debug symbols.",
                     "It runs %s, and has nothing to probe for its pauses.", runtime->name);
}

// Only for a runtime whose JIT code needs a perf map: one that can be asked for it, or whose file
// says how to get it.
static void check_jit_names(GArray *checks, pid_t pid, pid_t tid, const struct runtime *runtime,
                            const struct probe_plan *plan)
{
    const struct directive *advice = plan_find(plan, DIRECTIVE_NOTE);
    if (!advice && runtime->protocol == PROTOCOL_NONE)
        return;
    struct map_file *file = map_file_new(pid, tid);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GError) error = NULL;
    if (!map_file_read(file, &(struct map_text){text}, &error))
        check_failed(checks, "jit-names", CHECK_LIMITED,
                     "Remove that file, and restart the process.", "%s cannot be used: %s.",
                     map_file_path(file), error->message);
    else if (text->len > 0)
        check_passed(checks, "jit-names", "It writes %s.", map_file_path(file));
    else if (runtime->protocol != PROTOCOL_NONE)
        check_passed(checks, "jit-names", "record will get the names of its JIT code from it.");
    else
        check_failed(checks, "jit-names", CHECK_LIMITED, advice->text, "It has written no %s.",
                     map_file_path(file));
    map_file_free(file);
}

static void check_runtime(GArray *checks, pid_t pid, const struct program *program)
{
    if (program->runtime) {
        struct probe_plan *plan = plan_new(program->runtime_code->binary);
        plan_add_runtime(plan, program->runtime, true);
        check_pauses(checks, program->runtime, plan);
        check_jit_names(checks, pid, program->tid, program->runtime, plan);
        plan_free(plan);
        return;
    }
    if (program->codes->len > 0 && !find_unreadable(program))
        check_passed(checks, "runtime",
                     "It is native code. If a function of it stops the world, name that with "
                     "--pause.");
}

void check_program(GArray *checks, pid_t pid, pid_t tid)
{
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", tid);
    g_autofree char *path = host_read_link(link);
    g_autoptr(GPtrArray) runtimes = runtime_load_all();
    struct program program = {tid, path, files_new(),
                              g_ptr_array_new_with_free_func((GDestroyNotify)code_unref)};
    proc_maps_read(pid, true, open_mapping, &program);
    find_runtime(&program, runtimes);
    check_names(checks, &program);
    check_runtime(checks, pid, &program);
    g_ptr_array_unref(program.codes);
    files_free(program.files);
}
