// The loadable segments of an ELF file, which tie its addresses to its offsets.
#pragma once

#include <gelf.h>
#include <glib.h>
#include <stdint.h>

// A GArray of GElf_Phdr, which is empty if `elf` is NULL.
GArray *segments_read(Elf *elf);

// The segment that has `address` in the file, and so not in .bss; or NULL.
const GElf_Phdr *segments_at(const GArray *segments, uint64_t address);

// The load bias of an executable mapping of `size` bytes from `file_offset`, placed at `start`.
// Outside every segment, an offset stands for the address.
uint64_t segments_bias(const GArray *segments, uint64_t start, uint64_t size, uint64_t file_offset);

// Up to `size` bytes from `address` on, as far as its segment goes, which `elf` owns; or NULL.
Elf_Data *segments_data(Elf *elf, uint64_t address, uint64_t size, Elf_Type type);
