// Where each version of CPython keeps its threads, frames and code objects.
#pragma once

#include "profiler/bpf/python_walk.h"
#include "profiler/stacks/reader.h"

// How a code object maps instructions to lines, and what a frame's position counts.
enum line_format {
    LINES_OF_BYTES,     // co_lnotab, and an index in bytes
    LINES_OF_RANGES,    // co_linetable, and an index in instructions
    LINES_OF_LOCATIONS, // the table with columns, and an address
};

struct python_version {
    int minor;
    struct python_layout layout;
    enum line_format line_format;
    uint64_t code_type; // the address of PyCode_Type
    // Offsets in bytes.
    uint8_t object_type, code_first_line, code_lines, code_instructions, code_file, code_name;
    uint8_t bytes_length, bytes_text;
    uint8_t string_length, string_state, ascii_text;
    uint8_t string_kind_bit;     // of the state: three bits of width, then `compact`, then `ascii`
    uint8_t evaluation_previous; // in a record on the C stack, if only those mark the evaluator
    uint16_t code_copies;        // of the list of threads' copies of the instructions; or 0
};

extern const char *const python_symbols[];

enum python_outcome { PYTHON_KNOWN, PYTHON_UNKNOWN, PYTHON_UNREADABLE };

// `version` is all zero unless it is known.
enum python_outcome python_version_read(struct python_version *version, pid_t pid,
                                        const GArray *symbols);
