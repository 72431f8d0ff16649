// The ELF symbols of one binary, gathered from all its tables and sorted by address.
#pragma once

#include "profiler/stacks/elf/binary.h"

struct symbols;

struct symbols *symbols_new(void);
void symbols_free(struct symbols *symbols);

// Adds the .symtab, .dynsym, MiniDebugInfo and PLT entries of `elf`, which must outlive `symbols`.
// False if some of them are corrupt; the others are added all the same. O(n log n).
bool symbols_add(struct symbols *symbols, Elf *elf);

// Whether there was a .symtab, so that local functions have symbols too.
bool symbols_are_complete(const struct symbols *symbols);
// Whether some table defines or imports a symbol of GHC's runtime.
bool symbols_mention_ghc(const struct symbols *symbols);

// The function or variable that holds `address`, under the most public of its names. Failing that,
// a symbol of size 0 if it is the last one before `address`: the caller judges how far it reaches.
bool symbols_at(const struct symbols *symbols, uint64_t address, bool is_function,
                struct binary_symbol *symbol);

// Narrows [`start`, `end`) to the stretch around `address` in which no function has a symbol.
void symbols_narrow_gap(const struct symbols *symbols, uint64_t address, uint64_t *start,
                        uint64_t *end);

// Appends a struct binary_symbol for each name that matches, but for PLT entries. O(n).
void symbols_match(const struct symbols *symbols, const char *pattern, GArray *matches);
// Whether one name does. Unlike GLib's patterns, it takes names as bytes.
bool symbols_name_matches(const char *pattern, const char *name);
