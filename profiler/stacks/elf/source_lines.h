// Lines and inlined calls, from a file's DWARF. One thread at a time may use it.
#pragma once

#include "schema/error.h"

#include <stdint.h>

struct source_lines;

struct source_place {
    char *function; // the linker's name if DWARF has it, else the source's; NULL if unknown
    char *file;     // NULL if unknown
    int line;       // 0 if unknown
};

// An empty array of struct source_place that frees their strings.
GArray *source_places_new(void);

// Reads all the debug sections of `fd`, which is only borrowed, into memory. Fails if they are
// corrupt, or too large for that.
struct source_lines *source_lines_open(int fd, GError **error);
void source_lines_free(struct source_lines *lines);
// The size of those sections.
uint64_t source_lines_bytes(const struct source_lines *lines);
// A file of split DWARF that has been needed and not found, or NULL. Its lines are still known.
const char *source_lines_missing(const struct source_lines *lines);

// The places at `address`, from the innermost inlined call outwards. The last is in the real
// function, and has no `function`: that is the symbol table's to name. NULL if nothing is known.
GArray *source_lines_at(struct source_lines *lines, uint64_t address);
