// Reads ELF files that a target controls. They are read, never mapped: a file that is
// truncated under a mapping raises SIGBUS.
#pragma once

#include "profiler/host/file_open.h"

#include <gelf.h>
#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

// NULL if `fd`, which stays the caller's, is not an ELF file, or has over 512 MiB of holes.
Elf *elf_file_begin(int fd);
// The same for an image, which must outlive the result.
Elf *elf_file_in_memory(GByteArray *image);

// The first section called `name` that has contents in the file, or NULL. Fills in `header`.
Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header);
// A section's contents, which `elf` owns. NULL if there are none, or absurdly many.
Elf_Data *elf_file_data(Elf_Scn *section);
// In hexadecimal; NULL if it has none.
char *elf_file_build_id(Elf *elf);
// The same spelling for a build id from elsewhere.
char *elf_file_hex(const void *bytes, size_t size);
// Hides from libdw the debug sections about variables and macros, often a third of them all.
void elf_file_hide_unused_dwarf(Elf *elf);
// The memory that libdw needs to hold its debug sections, once they are decompressed.
uint64_t elf_file_dwarf_bytes(Elf *elf);
// Calls `visit` with each dynamic relocation, and the name of its symbol or NULL.
void elf_file_relocations(Elf *elf, void (*visit)(const GElf_Rela *, const char *, void *),
                          void *data);
