// An ELF file that a target maps. Its contents are untrusted. Addresses are the file's own virtual
// addresses, before any load bias.
#pragma once

#include "profiler/arch/arch.h"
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
// An open descriptor of the very file, though it was deleted or replaced since; -1 for the vDSO,
// and for a file that had to be read from memory.
int binary_fd(const struct binary *binary);
Elf *binary_elf(const struct binary *binary);
// Whether it is a program, or another file that is never unloaded, such as the C library.
bool binary_is_program(const struct binary *binary);
// Whether its address is chosen when it is loaded.
bool binary_is_relocatable(const struct binary *binary);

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

// The rest is for naming and unwinding.

struct cfi;
struct gopclntab;
struct symbols;

// Takes over `fd`, even on failure. Debug files are sought under `root_fd`, which is borrowed and
// may be -1, and under our own root.
struct binary *binary_adopt(int fd, const char *path, int root_fd, GError **error);
// Takes over `image`, a file that image_read rebuilt. NULL if it is corrupt.
struct binary *binary_adopt_image(GByteArray *image, const char *path, int root_fd);
// The vDSO, which is the same in every 64-bit process. NULL if there is none.
struct binary *binary_open_vdso(void);

// In hexadecimal; NULL if it has none.
const char *binary_build_id(const struct binary *binary);
// A number that tells it from other files that have had its path.
uint64_t binary_version(const struct binary *binary);
// Whether the file has been written to since it was opened. What was not read by then is unknown.
bool binary_changed(const struct binary *binary);
// Tells its file, as that was when it was opened, from every other. NULL if it has none.
const char *binary_identity(struct binary *binary);
// What has been found wrong with the file so far, as in "its symbol table is corrupt"; or NULL.
const char *binary_damage(const struct binary *binary);

// What kind of call, if any, returns to `address`. Sets `target` for a direct one.
enum call_kind binary_call_before(struct binary *binary, uint64_t address, uint64_t *target);

// A descriptor of the file that holds its DWARF, which may be its own; -1 if there is none.
int binary_dwarf_fd(const struct binary *binary);
// Takes over a debug file that has turned up late. False if it is not this binary's.
bool binary_add_debug_file(struct binary *binary, int fd);

// Its loadable segments, for segments.h.
const GArray *binary_segments(const struct binary *binary);
// Its ELF symbols and those of its debug file; never NULL.
const struct symbols *binary_symbol_table(struct binary *binary);
// Its call frame information; never NULL.
struct cfi *binary_cfi(struct binary *binary);
// NULL if it holds no Go code.
const struct gopclntab *binary_go(struct binary *binary);
// Whether GHC compiled some of it.
bool binary_has_haskell(struct binary *binary);
// Where the code around `address` starts that neither a symbol nor call frame information covers.
// If that stretch is too long to pass for one function, this is `address` itself.
uint64_t binary_gap_start(struct binary *binary, uint64_t address);
