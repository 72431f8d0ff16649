// Finds what a user or a runtime file names in a binary.
#pragma once

#include "profiler/runtimes/runtime.h"
#include "profiler/stacks/elf/binary.h"

// The functions (struct binary_symbol) that `name` stands for, one for each address: those whose
// raw name matches it as a pattern, or whose demangled name it is, and the compiler's copies of
// them (.constprop, .isra, .part), but not their cold parts.
GArray *lookup_functions(struct binary *binary, const char *name);

// The entries (struct binary_symbol) of the procedure linkage table for the import `name`.
GArray *lookup_stubs(struct binary *binary, const char *name);

// Whether the function at `address` only picks an implementation at load time: an IFUNC.
bool lookup_is_resolver(struct binary *binary, uint64_t address);

// Whether any symbol's raw name matches `pattern`.
bool lookup_has_symbol(struct binary *binary, const char *pattern);

// Up to three function names of `binaries` that are like `name`, with commas between; or NULL.
char *lookup_near_names(const GPtrArray *binaries, const char *name);

// Whether the binary has one of the marks by which the runtime is recognised.
bool lookup_is_runtime(struct binary *binary, const struct runtime *runtime);

// Whether the last part of `path` matches one of `patterns`, which may be NULL.
bool lookup_file_matches(const char *path, char *const *patterns);
