// Turns a linker's name for a function into the programmer's.
#pragma once

#include <stdbool.h>

// Whether a name begins as those of C++ and Rust do.
bool demangle_is_needed(const char *name);

// Decodes C++ (without parameter types), Rust (without the hash) and, if `maybe_haskell`, GHC's
// z-encoding. Drops the suffixes with which compilers mark their copies of a function, such as
// `.constprop.0` and `.cold`. Any other name comes back as it is. The caller frees the result.
char *demangle(const char *raw_name, bool maybe_haskell);
