// The program, its libraries, and those that its command line or a --pause file mentions are read.
// One may copy code if it has:
// - a call of mremap to a fixed address, or a function that maps at a fixed address and makes
//   memory executable;
// - the name mremap, or both mmap and mprotect, kept for dlsym;
// - the code with which Node, BOLT, libhugetlbfs or iodlr move text;
// - in a file named by --pause, code that makes memory executable or asks where its text lies
//   (etext, /proc/self/maps), as for a checksum. This counts only if four breakpoints are enough.
#include "profiler/runtimes/probes/movers.h"

#include "profiler/host/files.h"
#include "profiler/host/launch.h"
#include "profiler/runtimes/lookup.h"
#include "profiler/runtimes/probes/memory_calls.h"
#include "profiler/stacks/elf/elf_file.h"

#include <sys/mman.h>
#include <sys/syscall.h>

// Libraries that move code are small, and reading a huge one would hold the recorder up.
#define LIBRARY_LIMIT_BYTES (32 << 20)

// Node's --use-largepages runs from this section, before V8 is set up.
#define NODE_MOVER "__start_lpstub"
// Of BOLT's -hugify, libhugetlbfs and Intel's iodlr, whose calls may not show it.
static const char *const known_movers[] = {"__bolt_hugify_self*", "__hugetlbfs_verbose",
                                           "MapStaticCodeToLargePages"};

// The linker defines these only for code that asks where its text is.
static const char *const text_bounds[] = {"__executable_start", "etext", "_etext", "__etext"};

static bool names_text_bounds(struct binary *binary)
{
    static const char *const tables[] = {".dynsym", ".symtab"};
    Elf *elf = binary_elf(binary);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++) {
        GElf_Shdr table, home;
        GElf_Sym symbol;
        Elf_Data *data = elf_file_data(elf_file_section(elf, tables[i], &table));
        for (int j = 0; data && gelf_getsym(data, j, &symbol); j++) {
            const char *name = GELF_ST_TYPE(symbol.st_info) == STT_NOTYPE
                                   ? elf_strptr(elf, table.sh_link, symbol.st_name)
                                   : NULL;
            for (size_t n = 0; name && n < G_N_ELEMENTS(text_bounds); n++)
                if (g_str_equal(name, text_bounds[n]))
                    return true;
            if (name && g_str_has_prefix(name, "__start_") &&
                elf_file_section(elf, name + strlen("__start_"), &home) &&
                home.sh_flags & SHF_EXECINSTR)
                return true;
        }
    }
    return false;
}

// Allocators map at fixed addresses, and compilers make memory executable. A function that does
// both is taken to replace code.
static enum mover judge_calls(const GArray *calls)
{
    enum mover mover = MOVER_NONE;
    uint64_t placing = 0, executing = 0; // the last function to do so
    for (guint i = 0; i < calls->len; i++) {
        const struct memory_call *call = &g_array_index(calls, struct memory_call, i);
        uint64_t protection = call->arguments[2], flags = call->arguments[3];
        if (call->number == SYS_mremap && flags & MREMAP_FIXED)
            return MOVER_OF_ANY;
        if (call->number == SYS_mremap && !flags) // they may be its caller's
            mover = MOVER_OF_OWN;
        if (call->number == SYS_mmap && flags & MAP_FIXED)
            placing = call->function;
        if (call->number != SYS_mremap && protection & PROT_EXEC) {
            executing = call->function;
            mover = MOVER_OF_OWN;
        }
        if (placing && placing == executing)
            return MOVER_OF_ANY;
    }
    return mover;
}

// Whether it has the name of a function that it neither links with nor stands in for.
static bool looks_up(struct binary *binary, const char *function)
{
    return !lookup_imports(binary, function) && !lookup_has_symbol(binary, function) &&
           lookup_has_text(binary, function);
}

// The arguments of a call through dlsym cannot be read, so the worst is assumed.
static bool hides_calls(struct binary *binary)
{
    return (lookup_imports(binary, "dlsym") || lookup_imports(binary, "dlvsym")) &&
           (looks_up(binary, "mremap") ||
            (looks_up(binary, "mmap") && looks_up(binary, "mprotect"))) &&
           !lookup_has_text(binary, "exit_group"); // as in a table of all system calls
}

static bool is_huge_library(struct binary *binary)
{
    const GArray *segments = binary_segments(binary);
    for (guint i = 0; i < segments->len; i++) {
        const GElf_Phdr *segment = &g_array_index(segments, GElf_Phdr, i);
        if (segment->p_flags & PF_X && segment->p_filesz > LIBRARY_LIMIT_BYTES)
            return !binary_is_program(binary);
    }
    return false;
}

enum mover movers_judge(struct binary *binary, bool reads_code)
{
    for (size_t i = 0; i < G_N_ELEMENTS(known_movers); i++)
        if (lookup_has_symbol(binary, known_movers[i]))
            return MOVER_OF_ANY;
    if (lookup_has_symbol(binary, NODE_MOVER))
        return MOVER_AT_START;
    if (!reads_code || is_huge_library(binary))
        return MOVER_NONE;
    g_autoptr(GArray) calls = memory_calls_find(binary);
    return hides_calls(binary) ? MOVER_OF_ANY : judge_calls(calls);
}

bool movers_may_read_own(struct binary *binary)
{
    return names_text_bounds(binary) || lookup_has_text(binary, "/proc/self/maps");
}

// Node takes the option from its arguments, from NODE_OPTIONS, or from a file that these name.
static bool may_ask_to_move(char *const *words)
{
    for (char *const *word = words; *word; word++)
        if (g_regex_match_simple("largepages|--env.file|config.file", *word, G_REGEX_RAW, 0))
            return true;
    return false;
}

bool movers_will_stay(struct binary *binary, char *const *command)
{
    g_autofree char *path = launch_find(command[0], NULL);
    g_auto(GStrv) environment = launch_environment();
    struct stat run, own;
    // A program with a script built in has another name, and may have options built in too.
    return path && host_stat(path, &run) && fstat(binary_fd(binary), &own) == 0 &&
           run.st_dev == own.st_dev && run.st_ino == own.st_ino &&
           lookup_file_matches(binary_path(binary), (char *[]){"node", "nodejs", NULL}) &&
           !may_ask_to_move(command) && !may_ask_to_move(environment);
}
