// The input is an ELF file, of which everything is asked that recording would ask.
#include "profiler/stacks/code.h"
#include "profiler/stacks/elf/source_lines.h"
#include "profiler/stacks/names/demangle.h"

#include <fcntl.h>
#include <unistd.h>

#define SYMBOL_LIMIT 32

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void look_up(struct code *code, struct source_lines *lines, uint64_t address)
{
    struct binary_symbol symbol;
    if (binary_function_at(code->binary, address, &symbol) && symbol.name)
        g_free(demangle(symbol.name, true));
    binary_variable_at(code->binary, address, &symbol);
    g_assert_cmpuint(binary_gap_start(code->binary, address), <=, address);
    g_assert_cmpint(code_site(code, address)->rule.kind, !=, RULE_UNSET);
    GArray *places = lines ? source_lines_at(lines, address) : NULL;
    if (places)
        g_array_unref(places);
}

static char *folder, *path, *package;

static void remove_files(void)
{
    unlink(package);
    unlink(path);
    rmdir(folder);
}

// The file is its own package of split DWARF.
static const char *file_path(void)
{
    if (!path) {
        folder = g_dir_make_tmp(NULL, NULL);
        path = g_build_filename(folder, "fuzzed", NULL);
        package = g_strconcat(path, ".dwp", NULL);
        g_assert_cmpint(symlink(path, package), ==, 0);
        atexit(remove_files);
    }
    return path;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = open(file_path(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    g_assert_cmpint(write(fd, data, size), ==, size);
    struct binary *binary = binary_adopt(fd, "/fuzzed", -1, NULL);
    if (!binary)
        return 0;
    struct code *code = code_new(CODE_BINARY, "/fuzzed", binary);
    struct source_lines *lines = source_lines_open(binary_dwarf_fd(binary), NULL);
    g_autoptr(GArray) symbols = binary_find_symbols(binary, "*");
    for (size_t i = 0; i < MIN(symbols->len, SYMBOL_LIMIT); i++) {
        const struct binary_symbol *symbol = &g_array_index(symbols, struct binary_symbol, i);
        for (uint64_t half = 0; half <= 2; half++)
            look_up(code, lines, symbol->address + symbol->size * half / 2);
    }
    source_lines_free(lines);
    code_unref(code);
    return 0;
}
