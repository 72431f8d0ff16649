// Finds Go's tables in an ELF file, stripped or not, whichever linker made it.
#pragma once

#include "profiler/stacks/elf/gopclntab.h"

#include <libelf.h>

// The result borrows from `elf`. NULL, with `error` unset, if the file holds no Go code.
struct gopclntab *go_binary_load(Elf *elf, GError **error);
