// The units that -gsplit-dwarf leaves in .dwo files, or that are packed into a .dwp. libdw 0.188
// reads no package, and would open whatever path a unit names. So we find each unit, and give libdw
// its sections as a file of their own.
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

struct split_dwarf;

// `elf` is the file that has the skeletons, which libdw has read, and is borrowed. `path` is its
// own.
struct split_dwarf *split_dwarf_new(Elf *elf, const char *path);
void split_dwarf_free(struct split_dwarf *split);

// Sets `unit` to the entries that `skeleton` stands for, which are its own if it is not split.
// False if they are not found, or would take more than `room_bytes`. Call it once for each.
bool split_dwarf_unit(struct split_dwarf *split, Dwarf_Die *skeleton, uint64_t room_bytes,
                      Dwarf_Die *unit);

// The size of the sections that it has read.
uint64_t split_dwarf_bytes(const struct split_dwarf *split);
// The name of the first file that it could not use, or NULL.
const char *split_dwarf_missing(const struct split_dwarf *split);
