// Finds the separate file that holds a stripped binary's symbols and DWARF, where gdb would.
#pragma once

#include <libelf.h>
#include <stdbool.h>

// Whether `fd` is an ELF file with this build id.
bool debug_file_has_build_id(int fd, const char *build_id);

// These return a descriptor, or -1. They look under `root_fd`, unless it is -1, and then under our
// own root. A file of another build is never taken.
int debug_file_by_build_id(int root_fd, const char *build_id);
// By build id, which may be NULL, and then by the .gnu_debuglink of `elf`, the file at `path`.
int debug_file_find(int root_fd, Elf *elf, const char *path, const char *build_id);
