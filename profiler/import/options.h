// What the user chooses for an import.
#pragma once

#include "schema/recording.h"

enum { IMPORT_PROCESSOR_LIMIT = 1 << 20 };

// Text is as the user typed it; NULL if not given.
struct import_options {
    const char *type;    // one of import_types; detected if NULL
    const char *columns; // "NAME,...": a table's columns
    const char *span;    // "START:END": the time that the file covers
    int64_t processors;  // that the program had; 0 for what the file says
    // What the writer is adding to, of which only the header and the series are needed.
    const struct recording *into;
};

extern const char *const import_types[]; // NULL-terminated
