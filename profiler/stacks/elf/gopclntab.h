// Go's own table of functions, lines, inlined calls and frame sizes, which stripping leaves in
// place. It reads the formats of Go 1.18 and later, from untrusted bytes.
#pragma once

#include "schema/error.h"

#include <stdint.h>

struct gopclntab;

// Everything is borrowed for the table's life.
struct gopclntab_input {
    const uint8_t *bytes;
    size_t size;
    uint64_t text_address;    // where Go's code starts, if the header does not say
    const uint8_t *func_data; // what the linker calls go:func.*; if NULL, no inlined call is known
    size_t func_data_size;
};

struct go_function {
    const char *name;
    uint64_t address, size;
    bool is_outermost;   // nothing called it: goexit, mstart
    bool switches_stack; // its frame size does not lead to its caller
    uint8_t kind;        // Go's FuncID, which sets apart wrappers and some of the runtime's own
    size_t record;       // where the table describes it
};

struct go_location {
    const char *function;
    const char *file; // NULL if unknown
    int line;         // 0 if unknown
};

// Whether `bytes` begin like a table that this can read.
bool gopclntab_has_header(const uint8_t *bytes, size_t size);

// Checks the header and every function's record, in O(functions) time.
struct gopclntab *gopclntab_new(const struct gopclntab_input *input, GError **error);
void gopclntab_free(struct gopclntab *table);

size_t gopclntab_count(const struct gopclntab *table);
// The name alone, in O(1) time.
const char *gopclntab_name(const struct gopclntab *table, size_t index);
void gopclntab_function(const struct gopclntab *table, size_t index, struct go_function *function);
bool gopclntab_function_at(const struct gopclntab *table, uint64_t address,
                           struct go_function *function);

// The bytes between the stack pointer and the return address at `address`; negative if unknown.
int32_t gopclntab_frame_bytes(const struct gopclntab *table, const struct go_function *function,
                              uint64_t address);

// The calls at `address`, from the innermost inlined one to `function` itself. Returns how many:
// at least 1 and at most `limit`.
size_t gopclntab_locate(const struct gopclntab *table, const struct go_function *function,
                        uint64_t address, struct go_location *locations, size_t limit);
