// A piece of the code that a JVM has generated, and a place in one.
#pragma once

#include "profiler/stacks/reader.h"

enum blob_kind { BLOB_STUB, BLOB_INTERPRETER, BLOB_METHOD };

// One piece of generated code.
struct blob {
    uint64_t start, end; // with its header
    enum blob_kind kind;
    struct source_function function; // the JVM's name for it
    int64_t frame_bytes;             // with the return address; 0 or less if it varies
    // The rest are of a compiled method.
    uint64_t entry, frame_complete; // its prologue lies between them
    uint64_t deopts[2];             // where its frames return once they have been deoptimized
    int64_t original_pc;            // and how far above the stack pointer they would have
};

// One address in a blob.
struct place {
    struct blob *blob;
    bool follows_call;
    // Of a compiled method that was interrupted there: the bytes of its frame that are in use, with
    // the return address, and whether the frame pointer's register is still or again the caller's.
    int64_t used_bytes;
    bool has_callers_fp;
    size_t count;
    struct source_frame frames[]; // the methods there, innermost first
};
