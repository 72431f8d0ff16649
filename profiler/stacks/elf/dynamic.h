// Finds a file's exported symbols as the loader does, with no need of section headers.
#pragma once

#include <gelf.h>

// Calls `visit` with each symbol that is defined, and its name, which `elf` owns.
void dynamic_symbols(Elf *elf, void (*visit)(const GElf_Sym *, const char *, void *), void *data);
