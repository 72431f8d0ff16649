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

// Whether the file's own tables have a symbol of that type (STT_FUNC...) at `address`. It reads
// them whole.
bool lookup_has_type(struct binary *binary, uint64_t address, int type);

// Whether the name is that of a function's cold part: f.cold or f.cold.1, but not main.coldStart.
bool lookup_is_cold(const char *raw_name);

// Whether any symbol's raw name matches `pattern`.
bool lookup_has_symbol(struct binary *binary, const char *pattern);

// Whether it has the dynamic linker find `name`.
bool lookup_imports(struct binary *binary, const char *name);

// Whether a string constant ends with `text`, and perhaps a newline. It reads them all.
bool lookup_has_text(struct binary *binary, const char *text);

// Up to three function names of `binaries` that are like `name`, with commas between; or NULL.
char *lookup_near_names(const GPtrArray *binaries, const char *name);

// Whether the binary has one of the marks by which the runtime is recognised.
bool lookup_is_runtime(struct binary *binary, const struct runtime *runtime);

// Whether the last part of `path` matches one of `patterns`, which may be NULL.
bool lookup_file_matches(const char *path, char *const *patterns);
