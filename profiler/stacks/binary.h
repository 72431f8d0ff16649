// An ELF file that a target maps. Its contents are untrusted. Addresses are the file's own virtual
// addresses, before any load bias.
#pragma once

#include "schema/error.h"

#include <libelf.h>
#include <stdint.h>

struct binary;

struct binary_symbol {
    const char *name; // as the file spells it; it lives as long as the binary
    uint64_t address, size;
    bool is_function;
};

// Opens a file by name, as for a command that is yet to run. Mapped files come from stacks.h.
struct binary *binary_open(const char *path, GError **error);
struct binary *binary_ref(struct binary *binary);
void binary_unref(struct binary *binary);
typedef struct binary Binary;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binary, binary_unref)

// The name that it was opened or mapped by, for messages and patterns.
const char *binary_path(const struct binary *binary);
// An open descriptor of the very file, though it was deleted or replaced since; -1 for the vDSO.
int binary_fd(const struct binary *binary);
Elf *binary_elf(const struct binary *binary);

// Every symbol whose raw name matches `pattern` (with * and ?), from all its symbol tables, debug
// files and .gopclntab, one for each address and name. A GArray of struct binary_symbol.
GArray *binary_find_symbols(struct binary *binary, const char *pattern);

// The function that holds `address`. For code with no symbol, the bounds come from the call frame
// information and `name` is NULL. False if neither knows it.
bool binary_function_at(struct binary *binary, uint64_t address, struct binary_symbol *function);
// The variable that holds `address`, in .bss too.
bool binary_variable_at(struct binary *binary, uint64_t address, struct binary_symbol *variable);

// Copies up to `size` bytes of the file from `address` on, within one segment. Returns how many.
size_t binary_read(struct binary *binary, uint64_t address, void *buffer, size_t size);
// Where `address` lies in the file, as a uprobe wants it.
bool binary_file_offset(const struct binary *binary, uint64_t address, uint64_t *offset);
